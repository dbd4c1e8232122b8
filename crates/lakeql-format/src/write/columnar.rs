//! Parquet and Arrow IPC, through Polars' writers.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use polars::prelude::{
    CompatLevel, DataFrame, DataType, ParquetCompression, ParquetWriter, PolarsResult, Schema,
    SchemaExt, polars_bail,
};
use polars_arrow::io::ipc::write as ipc;
use polars_io::parquet::write::BatchedWriter;

use super::{Encoder, OutputFormat, WriteOptions};

/// A row group is closed early at this size in memory, so that wide rows do not pile up.
const ROW_GROUP_BYTES: usize = 128 << 20;

/// Collects what a writer that owns its output has written.
#[derive(Clone, Default)]
struct Spool(Arc<Mutex<Vec<u8>>>);

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

enum FileWriter {
    Parquet(Box<BatchedWriter<Spool>>),
    Arrow(Box<ipc::FileWriter<Spool>>),
}

struct Columnar {
    writer: FileWriter,
    spool: Spool,
    schema: Schema,
    pending: DataFrame,
    pending_bytes: usize,
    group_rows: usize,
}

pub(super) fn encoder(schema: &Schema, options: &WriteOptions) -> PolarsResult<Box<dyn Encoder>> {
    let fields = schema.iter();
    let schema: Schema = fields
        .map(|(name, it)| (name.clone(), portable(it)))
        .collect();
    let spool = Spool::default();
    let compression = options.compression.as_deref();
    let writer = if options.format == OutputFormat::Parquet {
        let compression = match compression.unwrap_or("snappy") {
            "none" | "uncompressed" => ParquetCompression::Uncompressed,
            "snappy" => ParquetCompression::Snappy,
            "gzip" => ParquetCompression::Gzip(None),
            "zstd" => ParquetCompression::Zstd(None),
            "brotli" => ParquetCompression::Brotli(None),
            "lz4" | "lz4_raw" => ParquetCompression::Lz4Raw,
            other => polars_bail!(ComputeError: "it has no compression `{other}`"),
        };
        let writer = ParquetWriter::new(spool.clone()).with_compression(compression);
        FileWriter::Parquet(Box::new(writer.batched(&schema)?))
    } else {
        let compression = match compression.unwrap_or("none") {
            "none" | "uncompressed" => None,
            "lz4" => Some(ipc::Compression::LZ4),
            "zstd" => Some(ipc::Compression::ZSTD(Default::default())),
            other => polars_bail!(ComputeError: "it has no compression `{other}`"),
        };
        let fields = Arc::new(schema.to_arrow(CompatLevel::oldest()));
        let options = ipc::WriteOptions { compression };
        let writer = ipc::FileWriter::try_new(spool.clone(), fields, None, options)?;
        FileWriter::Arrow(Box::new(writer))
    };
    Ok(Box::new(Columnar {
        writer,
        spool,
        pending: DataFrame::empty_with_schema(&schema),
        pending_bytes: 0,
        schema,
        group_rows: options.row_group_size.max(1),
    }))
}

/// The nearest type that other programs can read, and that needs no dictionary across batches.
fn portable(dtype: &DataType) -> DataType {
    dtype.clone().map_leaves(&mut |leaf| match leaf {
        DataType::Int128 | DataType::UInt128 => DataType::Decimal(38, 0),
        DataType::Categorical(..) | DataType::Enum(..) => DataType::String,
        other => other,
    })
}

impl Columnar {
    fn write_group(&mut self, rows: usize) -> PolarsResult<()> {
        let (mut group, rest) = self.pending.split_at(rows as i64);
        self.pending_bytes = rest.estimated_size();
        self.pending = rest;
        group.rechunk_mut();
        match &mut self.writer {
            FileWriter::Parquet(writer) => writer.write_batch(&group),
            FileWriter::Arrow(writer) => (group.iter_chunks(CompatLevel::oldest(), true))
                .try_for_each(|batch| writer.write(&batch, None)),
        }
    }
}

impl Encoder for Columnar {
    fn encode(&mut self, rows: &DataFrame, out: &mut Vec<u8>) -> PolarsResult<()> {
        let columns = rows.columns().iter().zip(self.schema.iter_values());
        let columns = columns.map(|(column, dtype)| column.strict_cast(dtype));
        let rows = DataFrame::new(rows.height(), columns.collect::<PolarsResult<_>>()?)?;
        self.pending_bytes += rows.estimated_size();
        self.pending.vstack_mut_owned(rows)?;
        while self.pending.height() >= self.group_rows {
            self.write_group(self.group_rows)?;
        }
        if self.pending_bytes >= ROW_GROUP_BYTES && self.pending.height() > 0 {
            self.write_group(self.pending.height())?;
        }
        out.append(&mut self.spool.0.lock());
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> PolarsResult<()> {
        if self.pending.height() > 0 {
            self.write_group(self.pending.height())?;
        }
        match &mut self.writer {
            FileWriter::Parquet(writer) => _ = writer.finish()?,
            FileWriter::Arrow(writer) => writer.finish()?,
        }
        out.append(&mut self.spool.0.lock());
        Ok(())
    }
}
