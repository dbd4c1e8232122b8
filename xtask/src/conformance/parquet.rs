//! Apache's Parquet test files. The expected rows are those of `NAME_expect.csv` where there is
//! one, and else those that arrow-rs reads, which shares no decoder with Polars.

use std::fs::{self, File};
use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use iceberg_arrow_array::RecordBatchReader;
use iceberg_arrow_array::types::{ArrowPrimitiveType, TimestampMicrosecondType};
use iceberg_arrow_ipc::writer::StreamWriter;
use iceberg_parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use iceberg_parquet::basic::Type;
use iceberg_parquet::file::metadata::{FileMetaData, ParquetMetaData};
use lakeql_format::{FileReader, ParquetOptions};
use polars::prelude::{CsvReadOptions, DataFrame, IpcStreamReader, SerReader};

use super::tables::{compare, read};
use crate::Result;

/// The files that Polars cannot decode. Each must be refused with its name, and docs/formats.md
/// lists them.
const REFUSED: [&str; 4] = [
    "byte_stream_split_extended.gzip.parquet",
    "concatenated_gzip_members.parquet",
    "dict-page-offset-zero.parquet",
    "unknown-logical-type.parquet",
];

pub fn check(corpus: &Path) -> Result {
    let files = fs::read_dir(corpus)?.map(|entry| Ok(entry?.path()));
    let mut files = files.collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it == "parquet"));
    files.sort();
    let mut wrong = 0;
    for file in &files {
        if let Err(error) = check_file(file) {
            println!(
                "{}: {error}",
                file.file_name().unwrap_or_default().display()
            );
            wrong += 1;
        }
    }
    let (total, refused) = (files.len(), REFUSED.len());
    println!(
        "{} of {total} files are right, and {refused} are refused",
        total - refused - wrong
    );
    if wrong == 0 {
        Ok(())
    } else {
        Err(format!("{wrong} files are wrong").into())
    }
}

fn check_file(file: &Path) -> Result {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    for direct_decoding in [true, false] {
        let mut reader = FileReader::default();
        reader.scan.direct_decoding = direct_decoding;
        let table = reader.read_parquet(file, ParquetOptions::default());
        match table.map_err(Into::into).and_then(|it| read(&*it)) {
            Err(error)
                if REFUSED.contains(&&*name)
                    && (error.to_string().contains(&*name) || !direct_decoding) => {}
            Ok(_) if REFUSED.contains(&&*name) => {
                return Err("it is listed as refused, but was read".into());
            }
            rows => {
                let rows = rows?;
                let expected =
                    expected(file, &rows).map_err(|it| format!("no expected rows: {it}"))?;
                compare("its rows", &rows, &expected)?;
            }
        }
    }
    Ok(())
}

fn expected(file: &Path, found: &DataFrame) -> Result<DataFrame> {
    let listing = file.to_string_lossy().replace(".parquet", "_expect.csv");
    if let Ok(listing) = File::open(listing) {
        let options = CsvReadOptions::default().with_schema(Some(found.schema().clone()));
        return Ok(options.into_reader_with_file_handle(listing).finish()?);
    }
    // INT96 is read in microseconds, as nanoseconds overflow.
    let plain = ParquetRecordBatchReaderBuilder::try_new(File::open(file)?)?;
    let mut schema = plain.schema().as_ref().clone();
    let stored = plain.parquet_schema().root_schema().get_fields();
    let fields = schema.fields.iter().zip(stored).map(|(field, stored)| {
        match stored.is_primitive() && stored.get_physical_type() == Type::INT96 {
            true => Arc::new(
                field
                    .as_ref()
                    .clone()
                    .with_data_type(TimestampMicrosecondType::DATA_TYPE),
            ),
            false => field.clone(),
        }
    });
    schema.fields = fields.collect();
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    // One file's footer counts no rows, though its row group has some.
    let (footer, groups) = (
        plain.metadata().file_metadata(),
        plain.metadata().row_groups(),
    );
    let rows = groups.iter().map(|group| group.num_rows()).sum();
    let footer = FileMetaData::new(
        footer.version(),
        rows,
        None,
        None,
        footer.schema_descr_ptr(),
        None,
    );
    let metadata = ArrowReaderMetadata::try_new(
        ParquetMetaData::new(footer, groups.to_vec()).into(),
        options,
    )?;
    let batches =
        ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(file)?, metadata).build()?;

    let mut stream = StreamWriter::try_new(Vec::new(), &batches.schema())?;
    for batch in batches {
        stream.write(&batch?)?;
    }
    Ok(IpcStreamReader::new(Cursor::new(stream.into_inner()?)).finish()?)
}
