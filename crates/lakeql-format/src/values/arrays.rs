//! Arrays that grow by one value at a time. Polars' own builders cost a call for each value,
//! which is more than parsing most values does.

use polars::prelude::PolarsResult;
use polars_arrow::array::{Array, PrimitiveArray, Utf8ViewArray, View};
use polars_arrow::bitmap::MutableBitmap;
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
            self.fill_validity();
            self.validity.push(false);
        }
        self.values.push(value.unwrap_or_default());
    }

    fn fill_validity(&mut self) {
        self.validity
            .extend_constant(self.values.len() - self.validity.len(), true);
    }

    fn into_parts(mut self) -> (Vec<T>, Option<polars_arrow::bitmap::Bitmap>) {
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

pub(super) struct Texts {
    views: Nullable<View>,
    /// The texts that are too long to lie within a view. A block is well under 4 GiB.
    long: Vec<u8>,
}

impl Texts {
    pub fn new(capacity: usize) -> Self {
        Self {
            views: Nullable::new(capacity),
            long: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, text: Option<&str>) {
        let Some(bytes) = text.map(str::as_bytes) else {
            return self.views.push(None);
        };
        let view = if bytes.len() <= View::MAX_INLINE_SIZE as usize {
            let packed = bytes
                .iter()
                .rfold(0, |packed, byte| packed << 8 | u128::from(*byte));
            View::from(packed << 32 | bytes.len() as u128)
        } else {
            let offset = self.long.len() as u32;
            self.long.extend_from_slice(bytes);
            View::new_from_bytes(bytes, 0, offset)
        };
        self.views.push(Some(view));
    }

    pub fn finish(mut self) -> PolarsResult<Box<dyn Array>> {
        let (views, validity) = self.views.into_parts();
        self.long.shrink_to_fit();
        let buffers = (!self.long.is_empty())
            .then(|| self.long.into())
            .into_iter()
            .collect();
        Ok(
            Utf8ViewArray::try_new(ArrowDataType::Utf8View, views.into(), buffers, validity)?
                .boxed(),
        )
    }
}
