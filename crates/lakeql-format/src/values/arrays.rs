//! Arrays that grow by one value at a time. Polars' own builders cost a call for each value,
//! which is more than parsing most values does.

use polars::prelude::PolarsResult;
use polars_arrow::array::{Array, PrimitiveArray, Utf8Array};
use polars_arrow::bitmap::{Bitmap, MutableBitmap};
use polars_arrow::datatypes::ArrowDataType;
use polars_arrow::types::NativeType;

pub(super) struct Nullable<T> {
    values: Vec<T>,
    /// It reaches only as far as the last NULL.
    validity: MutableBitmap,
}

impl<T: NativeType> Nullable<T> {
    pub fn new(capacity: usize) -> Self {
        Self {
            values: Vec::with_capacity(capacity),
            validity: MutableBitmap::new(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, value: Option<T>) {
        if value.is_none() {
            self.mark_null();
        }
        self.values.push(value.unwrap_or_default());
    }

    /// Makes the next value NULL.
    fn mark_null(&mut self) {
        self.fill_validity();
        self.validity.push(false);
    }

    fn fill_validity(&mut self) {
        self.validity
            .extend_constant(self.values.len() - self.validity.len(), true);
    }

    fn into_parts(mut self) -> (Vec<T>, Option<Bitmap>) {
        if self.validity.is_empty() {
            return (self.values, None);
        }
        self.fill_validity();
        (self.values, Some(self.validity.freeze()))
    }

    pub fn finish(self) -> Box<dyn Array> {
        let (values, validity) = self.into_parts();
        PrimitiveArray::from_vec(values)
            .with_validity(validity)
            .boxed()
    }
}

/// Texts end to end, whose UTF-8 Polars then checks at once rather than value by value.
pub(super) struct Texts {
    ends: Nullable<i64>,
    bytes: Vec<u8>,
}

impl Texts {
    pub fn new(capacity: usize) -> Self {
        Self {
            ends: Nullable::new(capacity + 1),
            bytes: Vec::with_capacity(capacity),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, text: Option<&str>) {
        if text.is_none() {
            self.ends.mark_null();
        }
        match text.unwrap_or("").as_bytes() {
            [byte] => self.bytes.push(*byte),
            bytes => self.bytes.extend_from_slice(bytes),
        }
        self.ends.values.push(self.bytes.len() as i64);
    }

    pub fn finish(mut self) -> PolarsResult<Box<dyn Array>> {
        let (mut offsets, validity) = self.ends.into_parts();
        offsets.insert(0, 0);
        self.bytes.shrink_to_fit();
        let texts = Utf8Array::try_new(
            ArrowDataType::LargeUtf8,
            offsets.try_into()?,
            self.bytes.into(),
            validity,
        );
        Ok(texts?.boxed())
    }
}
