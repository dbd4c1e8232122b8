//! Walks the records of an Avro file in place. A generic decoder builds every map and string of a
//! manifest, of which a scan needs few.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use apache_avro::Codec;
use flate2::bufread::DeflateDecoder;
use serde_json::Value as Json;

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_LEN: usize = 16;
/// The most bytes that one file may expand to.
const SIZE_LIMIT: usize = 1 << 30;
const CUT_SHORT: &str = "it is cut short or damaged";

pub(super) type Result<T> = std::result::Result<T, String>;

/// An Avro type, less what does not change its encoding.
pub(super) enum Kind {
    Null,
    Boolean,
    Integer,
    Float,
    Double,
    Bytes,
    Fixed(usize),
    /// Also a map, as an array of pairs.
    Array(Arc<Kind>),
    Union(Vec<Arc<Kind>>),
    Record(Vec<Field>),
}

pub(super) struct Field {
    pub name: String,
    pub id: Option<i32>,
    pub kind: Arc<Kind>,
}

/// A value. An array or a record stays encoded until it is walked.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Null,
    Integer(i64),
    Float(f64),
    Bytes(&'a [u8]),
    Nested(&'a Kind, &'a [u8]),
}

/// The records of a file, uncompressed and end to end.
pub(super) struct AvroFile {
    pub kind: Arc<Kind>,
    pub records: Vec<u8>,
    pub count: usize,
}

/// The bytes that are left to read.
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl AvroFile {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut input = Cursor(bytes.strip_prefix(MAGIC).ok_or("it is not an Avro file")?);
        let mut header = HashMap::new();
        input.blocks(|pair| {
            header.insert(pair.bytes()?, pair.bytes()?);
            Ok(())
        })?;
        let schema = header.get(&b"avro.schema"[..]).ok_or("it has no schema")?;
        let schema = serde_json::from_slice(schema).map_err(|it| format!("in its schema, {it}"))?;
        let kind = parse_kind(&schema, &mut HashMap::new()).ok_or("its schema is not valid")?;
        let codec =
            String::from_utf8_lossy(header.get(&b"avro.codec"[..]).unwrap_or(&&b"null"[..]));
        let codec: Codec =
            (codec.parse()).map_err(|_| format!("its codec `{codec}` is unknown"))?;

        let sync = input.take(SYNC_LEN)?;
        let (mut records, mut count) = (Vec::new(), 0usize);
        // Some writers give each record a block, so one inflater serves them all.
        let mut inflater = DeflateDecoder::new(&[][..]);
        while !input.0.is_empty() {
            count = count.saturating_add(input.len()?);
            let block = input.bytes()?;
            if input.take(SYNC_LEN)? != sync {
                return Err(CUT_SHORT.into());
            }
            match codec {
                Codec::Deflate(_) => {
                    inflater.reset(block);
                    let mut limited = inflater.by_ref().take(SIZE_LIMIT as u64);
                    limited
                        .read_to_end(&mut records)
                        .map_err(|it| it.to_string())?;
                }
                Codec::Snappy if block.len() < 4 => return Err(CUT_SHORT.into()),
                other => {
                    let mut block = block.to_vec();
                    other.decompress(&mut block).map_err(|it| it.to_string())?;
                    records.extend(block);
                }
            }
            if records.len() >= SIZE_LIMIT {
                return Err("it expands to more than 1 GiB".into());
            }
        }
        if count > records.len() {
            return Err(CUT_SHORT.into());
        }
        records.shrink_to_fit();
        Ok(Self {
            kind,
            records,
            count,
        })
    }

    /// Calls `read` once for each record, which it must consume.
    pub fn each<'a, T>(
        &'a self,
        mut read: impl FnMut(&mut Cursor<'a>, &'a Kind) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut cursor = Cursor(&self.records);
        let all = (0..self.count).map(|_| read(&mut cursor, &self.kind));
        let all = all.collect::<Result<_>>()?;
        cursor.0.is_empty().then_some(all).ok_or(CUT_SHORT.into())
    }
}

fn parse_kind<'j>(json: &'j Json, named: &mut HashMap<&'j str, Arc<Kind>>) -> Option<Arc<Kind>> {
    let short = |name: &'j str| name.rsplit('.').next();
    let name = match json {
        Json::Array(branches) => {
            let branches = branches.iter().map(|it| parse_kind(it, named));
            return Some(Kind::Union(branches.collect::<Option<_>>()?).into());
        }
        Json::Object(_) if !json["type"].is_string() => {
            return parse_kind(json.get("type")?, named);
        }
        _ => json.as_str().or(json["type"].as_str())?,
    };
    let kind = Arc::new(match name {
        "null" => Kind::Null,
        "boolean" => Kind::Boolean,
        "int" | "long" | "enum" => Kind::Integer,
        "float" => Kind::Float,
        "double" => Kind::Double,
        "bytes" | "string" => Kind::Bytes,
        "fixed" => Kind::Fixed(json["size"].as_u64()?.try_into().ok()?),
        "array" => Kind::Array(parse_kind(json.get("items")?, named)?),
        "map" => {
            let parts = [Kind::Bytes.into(), parse_kind(json.get("values")?, named)?];
            let pair = ["key", "value"].into_iter().zip(parts);
            let pair = pair.map(|(name, kind)| Field {
                name: name.into(),
                id: None,
                kind,
            });
            Kind::Array(Kind::Record(pair.collect()).into())
        }
        "record" => {
            let field = |it: &'j Json| {
                Some(Field {
                    name: it["name"].as_str()?.into(),
                    id: it["field-id"].as_i64().and_then(|id| id.try_into().ok()),
                    kind: parse_kind(it.get("type")?, named)?,
                })
            };
            let fields = json["fields"].as_array()?.iter().map(field);
            Kind::Record(fields.collect::<Option<_>>()?)
        }
        other => return named.get(short(other)?).cloned(),
    });
    // Iceberg reuses only fixed types by name, and reused records could nest without bound.
    if let (Some(name), Kind::Fixed(_) | Kind::Integer) = (json["name"].as_str(), &*kind) {
        named.insert(short(name)?, kind.clone());
    }
    Some(kind)
}

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        Ok(self.0.split_off(..len).ok_or(CUT_SHORT)?)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(*self.take(N)?.first_chunk().ok_or(CUT_SHORT)?)
    }

    fn integer(&mut self) -> Result<i64> {
        let mut zigzag = 0u64;
        for (at, byte) in self.0.iter().take(10).enumerate() {
            zigzag |= u64::from(byte & 0x7f) << (7 * at);
            if byte & 0x80 == 0 {
                self.0 = &self.0[at + 1..];
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(CUT_SHORT.into())
    }

    fn len(&mut self) -> Result<usize> {
        usize::try_from(self.integer()?).map_err(|_| CUT_SHORT.into())
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.len()?;
        self.take(len)
    }

    /// Calls `read` once for each element of an array, which it must consume.
    fn blocks(&mut self, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        loop {
            let count = self.integer()?;
            if count == 0 {
                return Ok(());
            }
            if count < 0 {
                self.len()?;
            }
            if count.unsigned_abs() > self.0.len() as u64 {
                return Err(CUT_SHORT.into());
            }
            (0..count.unsigned_abs()).try_for_each(|_| read(self))?;
        }
    }

    /// The type of the next value, once any union has chosen its branch.
    fn settle(&mut self, mut kind: &'a Kind) -> Result<&'a Kind> {
        while let Kind::Union(branches) = kind {
            kind = branches.get(self.len()?).ok_or(CUT_SHORT)?;
        }
        Ok(kind)
    }

    pub fn item(&mut self, kind: &'a Kind) -> Result<Item<'a>> {
        let kind = self.settle(kind)?;
        let start = self.0;
        match kind {
            Kind::Null | Kind::Union(_) => return Ok(Item::Null),
            Kind::Boolean => return Ok(Item::Integer(self.array::<1>()?[0].into())),
            Kind::Integer => return Ok(Item::Integer(self.integer()?)),
            Kind::Float => return Ok(Item::Float(f32::from_le_bytes(self.array()?).into())),
            Kind::Double => return Ok(Item::Float(f64::from_le_bytes(self.array()?))),
            Kind::Bytes => return Ok(Item::Bytes(self.bytes()?)),
            Kind::Fixed(len) => return Ok(Item::Bytes(self.take(*len)?)),
            Kind::Array(_) | Kind::Record(_) => self.skip(kind)?,
        }
        Ok(Item::Nested(kind, &start[..start.len() - self.0.len()]))
    }

    fn skip(&mut self, kind: &'a Kind) -> Result<()> {
        match kind {
            Kind::Integer => self.integer().map(drop),
            Kind::Bytes => self.bytes().map(drop),
            Kind::Array(element) => self.blocks(|it| it.skip(element)),
            Kind::Record(fields) => fields.iter().try_for_each(|it| self.skip(&it.kind)),
            _ => self.item(kind).map(drop),
        }
    }

    /// Calls `read` once for each field of a record, which it must consume.
    pub fn record(
        &mut self,
        kind: &'a Kind,
        mut read: impl FnMut(&mut Self, &'a Field) -> Result<()>,
    ) -> Result<()> {
        match self.settle(kind)? {
            Kind::Record(fields) => fields.iter().try_for_each(|field| read(self, field)),
            Kind::Null => Ok(()),
            _ => Err("a record has another type than the format gives it".into()),
        }
    }

    /// Calls `read` once for each element of an array, which it must consume.
    pub fn elements(
        &mut self,
        kind: &'a Kind,
        mut read: impl FnMut(&mut Self, &'a Kind) -> Result<()>,
    ) -> Result<()> {
        match self.settle(kind)? {
            Kind::Array(element) => self.blocks(|it| read(it, element)),
            Kind::Null => Ok(()),
            _ => Err("an array has another type than the format gives it".into()),
        }
    }
}

impl<'a> Item<'a> {
    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            _ => None,
        }
    }

    pub fn count(self) -> Option<u64> {
        self.integer()?.try_into().ok()
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn text(self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// The value under `key` in an array of pairs, which is how Iceberg stores its maps.
    pub fn get(self, key: i32) -> Option<Item<'a>> {
        let Self::Nested(Kind::Array(pair), bytes) = self else {
            return None;
        };
        let Kind::Record(fields) = &**pair else {
            return None;
        };
        let ([keys, values], mut found) =
            (fields.first_chunk().filter(|_| fields.len() == 2)?, None);
        let read = |it: &mut Cursor<'a>| {
            match it.item(&keys.kind)?.integer() == Some(key.into()) {
                true => found = Some(it.item(&values.kind)?),
                false => it.skip(&values.kind)?,
            }
            Ok(())
        };
        Cursor(bytes).blocks(read).ok()?;
        found
    }
}
