//! Has the `parquet` crate turn a page in an uncommon encoding into a plain one.

use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    AsBytes, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::claims::check_lengths;

pub fn to_plain(values: Bytes, encoding: Encoding, count: usize, column: &ColumnDescriptor) -> Result<Bytes> {
    match encoding {
        Encoding::DELTA_LENGTH_BYTE_ARRAY if count > 0 => check_lengths(&values, 1, count)?,
        Encoding::DELTA_BYTE_ARRAY if count > 0 => check_lengths(&values, 2, count)?,
        _ => {}
    }
    let page = Page::DataPage {
        buf: values,
        num_values: count as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    Ok(match column.physical_type() {
        _ if count == 0 => Bytes::new(),
        Type::INT32 => bytes_of(&decode::<Int32Type>(page, column)?),
        Type::INT64 => bytes_of(&decode::<Int64Type>(page, column)?),
        Type::FLOAT => bytes_of(&decode::<FloatType>(page, column)?),
        Type::DOUBLE => bytes_of(&decode::<DoubleType>(page, column)?),
        physical @ (Type::BOOLEAN | Type::INT96) => {
            return Err(ParquetError::General(format!("{physical} cannot be encoded as {encoding}")));
        }
        Type::FIXED_LEN_BYTE_ARRAY => {
            let values = decode::<FixedLenByteArrayType>(page, column)?;
            values.iter().map(AsBytes::as_bytes).collect::<Vec<_>>().concat().into()
        }
        Type::BYTE_ARRAY => {
            let mut plain = Vec::new();
            for value in decode::<ByteArrayType>(page, column)? {
                plain.extend_from_slice(&(value.len() as u32).to_le_bytes());
                plain.extend_from_slice(value.data());
            }
            plain.into()
        }
    })
}

fn bytes_of<T: Pod>(numbers: &[T]) -> Bytes {
    Bytes::copy_from_slice(bytemuck::cast_slice(numbers))
}

/// Reads the page as the only one of a column that has no levels.
fn decode<T: DataType>(page: Page, column: &ColumnDescriptor) -> Result<Vec<T::T>> {
    let required = ColumnDescriptor::new(column.self_type_ptr(), 0, 0, column.path().clone());
    let (count, mut values) = (page.num_values() as usize, Vec::new());
    let mut reader = ColumnReaderImpl::<T>::new(Arc::new(required), Box::new(OnePage(Some(page))));
    reader.read_records(count, None, None, &mut values)?;
    Ok(values)
}

struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.as_ref().map(|_| PageMetadata { num_rows: None, num_levels: None, is_dict: false }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}
