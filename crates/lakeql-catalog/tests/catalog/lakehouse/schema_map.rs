//! Every mapped type and every refusal, in both formats and both type profiles.

use lakeql_catalog::TypeProfile;
use lakeql_fixtures::{every_shared_type, write_delta, write_iceberg};
use serde_json::{Value as Json, json};
use tempfile::tempdir;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Delta,
    Iceberg,
}
use Format::{Delta, Iceberg};

/// The type that queries see for a column `c` of the type `declared`.
fn map(format: Format, declared: &Json, types: TypeProfile) -> Result<DataType> {
    let folder = tempdir()?;
    if format == Delta {
        let field = json!({"name": "c", "type": declared, "nullable": true, "metadata": {}});
        let mut table = DeltaWriter::create(folder.path(), json!([field]), &[])?;
        table.require(&["timestampNtz", "variantType"]);
        table.commit("CREATE TABLE")?;
    } else {
        let field = json!({"id": 1, "name": "c", "type": declared, "required": false});
        IcebergWriter::create(folder.path(), json!([field]), 3)?.save()?;
    }
    let context = OpenContext {
        types,
        ..OpenContext::default()
    };
    Ok(open_path(folder.path(), None, &context)?
        .schema()
        .try_get("c")?
        .clone())
}

fn nested(format: Format, kind: &str, inner: &str) -> Json {
    match (format, kind) {
        (Delta, "struct") => {
            json!({"type": "struct", "fields": [{"name": "f", "type": inner, "nullable": true, "metadata": {}}]})
        }
        (Delta, "list") => json!({"type": "array", "elementType": inner, "containsNull": true}),
        (Delta, _) => {
            json!({"type": "map", "keyType": "string", "valueType": inner, "valueContainsNull": true})
        }
        (Iceberg, "struct") => {
            json!({"type": "struct", "fields": [{"id": 2, "name": "f", "type": inner, "required": false}]})
        }
        (Iceberg, "list") => {
            json!({"type": "list", "element-id": 2, "element": inner, "element-required": false})
        }
        (Iceberg, _) => json!({
            "type": "map", "key-id": 2, "key": "string", "value-id": 3, "value": inner, "value-required": false,
        }),
    }
}

fn moment(unit: TimeUnit, is_instant: bool) -> DataType {
    DataType::Datetime(unit, is_instant.then_some(TimeZone::UTC))
}

#[test]
fn scalar_types_map_in_both_profiles() -> Result {
    let cases = [
        (Some("boolean"), Some("boolean"), DataType::Boolean),
        (Some("byte"), None, DataType::Int8),
        (Some("short"), None, DataType::Int16),
        (Some("integer"), Some("int"), DataType::Int32),
        (Some("long"), Some("long"), DataType::Int64),
        (Some("float"), Some("float"), DataType::Float32),
        (Some("double"), Some("double"), DataType::Float64),
        (
            Some("decimal(38,10)"),
            Some("decimal(38, 10)"),
            DataType::Decimal(38, 10),
        ),
        (Some("date"), Some("date"), DataType::Date),
        (None, Some("time"), DataType::Time),
        (
            Some("timestamp_ntz"),
            Some("timestamp"),
            moment(TimeUnit::Microseconds, false),
        ),
        (
            Some("timestamp"),
            Some("timestamptz"),
            moment(TimeUnit::Microseconds, true),
        ),
        (Some("string"), Some("string"), DataType::String),
        (None, Some("uuid"), DataType::String),
        (Some("binary"), Some("binary"), DataType::Binary),
        (None, Some("fixed[4]"), DataType::Binary),
        (Some("void"), None, DataType::Null),
    ];
    for (delta, iceberg, expected) in cases {
        for (format, declared) in [(Delta, delta), (Iceberg, iceberg)] {
            for profile in declared
                .iter()
                .flat_map(|_| [TypeProfile::Full, TypeProfile::Flat])
            {
                assert_eq!(
                    map(format, &json!(declared), profile)?,
                    expected,
                    "{declared:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn the_flat_profile_refuses_what_the_full_one_maps() -> Result {
    let record = |fields: &[(&str, DataType)]| {
        DataType::Struct(
            fields
                .iter()
                .map(|it| Field::new(it.0.into(), it.1.clone()))
                .collect(),
        )
    };
    let pair = record(&[("key", DataType::String), ("value", DataType::Int64)]);
    let mut cases = Vec::new();
    for format in [Delta, Iceberg] {
        let kinds = [
            ("struct", record(&[("f", DataType::Int64)])),
            ("list", DataType::Int64.implode()),
            ("map", pair.clone().implode()),
        ];
        cases
            .extend(kinds.map(|(kind, dtype)| (format, nested(format, kind, "long"), kind, dtype)));
    }
    for (name, is_instant) in [("timestamp_ns", false), ("timestamptz_ns", true)] {
        cases.push((
            Iceberg,
            json!(name),
            name,
            moment(TimeUnit::Nanoseconds, is_instant),
        ));
    }
    for (format, declared, name, expected) in cases {
        assert_eq!(map(format, &declared, TypeProfile::Full)?, expected);
        let message =
            format!("column `c` has the type {name}, which the flat type profile refuses");
        assert_fails(map(format, &declared, TypeProfile::Flat), &[&message]);
    }
    Ok(())
}

#[test]
fn a_refusal_names_the_column_and_its_type_at_any_depth() {
    let cases = [
        (Delta, "variant"),
        (Delta, "interval day to second"),
        (Delta, "geometry(OGC:CRS84)"),
        (Delta, "geography(OGC:CRS84, spherical)"),
        (Delta, "hologram"),
        (Delta, "decimal(39,0)"),
        (Iceberg, "variant"),
        (Iceberg, "geometry"),
        (Iceberg, "geography(OGC:CRS84, spherical)"),
        (Iceberg, "unknown"),
        (Iceberg, "hologram"),
        (Iceberg, "decimal(39, 0)"),
    ];
    for (format, name) in cases {
        let places = [
            ("c", json!(name)),
            ("c.f", nested(format, "struct", name)),
            ("c.element", nested(format, "list", name)),
            ("c.value", nested(format, "map", name)),
        ];
        for (column, declared) in places {
            let message =
                format!("column `{column}` has the type {name}, which lakeql cannot read");
            for profile in [TypeProfile::Full, TypeProfile::Flat] {
                assert_fails(map(format, &declared, profile), &[&message]);
            }
        }
    }
}

#[test]
fn a_refused_type_that_has_been_dropped_refuses_nothing() -> Result {
    let folder = tempdir()?;
    let shape = json!([{"id": 9, "name": "shape", "type": "geometry", "required": false}]);
    let mut table = IcebergWriter::create(folder.path(), shape, 3)?;
    table.set_schema(iceberg_fields(ids([]).schema()));
    table.append(&ids([1]))?;
    assert_eq!(rows(folder.path())?, ["1"]);
    Ok(())
}

#[test]
fn values_of_every_type_come_back_unchanged() -> Result {
    let (root, frame) = (tempdir()?, every_shared_type()?);
    write_delta(&root.path().join("delta"), &frame)?;
    write_iceberg(&root.path().join("iceberg"), &frame)?;
    for name in ["delta", "iceberg"] {
        assert_eq!(&open(&root.path().join(name))?.schema(), frame.schema());
        assert_eq!(rows(&root.path().join(name))?, spell(&frame)?);
    }

    let field = |id, name: &str, dtype: Json| json!({"id": id, "name": name, "type": dtype, "required": false});
    let fields = json!([
        field(1, "m", nested(Iceberg, "map", "long")),
        field(4, "u", json!("uuid")),
        field(5, "t", json!("time")),
        field(6, "ns", json!("timestamp_ns")),
    ]);
    let pairs = df!("key" => ["k"], "value" => [1i64])?
        .into_struct("".into())
        .into_series();
    let frame = df!(
        "m" => [Some(pairs.clone()), Some(pairs.clear()), None].into_iter().collect::<ListChunked>().into_series(),
        "u" => [Some(&[0xab; 16][..]), None, None],
        "t" => Series::new("".into(), [Some(1_000i64), None, None]).cast(&DataType::Time)?,
        "ns" => [Some(1i64), None, None],
    )?;
    let folder = root.path().join("own");
    IcebergWriter::create(&folder, fields, 3)?.append(&frame)?;
    let full = "[{'key': k, 'value': 1}],abababab-abab-abab-abab-abababababab,00:00:00.000001,1970-01-01 00:00:00.000000001";
    assert_eq!(
        rows(&folder)?,
        ["NULL,NULL,NULL,NULL", "[],NULL,NULL,NULL", full]
    );
    Ok(())
}
