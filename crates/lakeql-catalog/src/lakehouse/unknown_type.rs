//! Names the column behind a schema that a format's library could not parse.

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::LakehouseError;

/// The first type in a field that is not a valid `T`. Both formats spell nested types much alike.
pub(crate) fn unknown_type<T: DeserializeOwned>(field: &Json) -> Option<LakehouseError> {
    search::<T>(&field["type"], field["name"].as_str()?)
}

fn search<T: DeserializeOwned>(json: &Json, path: &str) -> Option<LakehouseError> {
    let below = |json: &Json, name: &str| search::<T>(json, &format!("{path}.{name}"));
    let type_name = match json.as_str().or(json["type"].as_str())? {
        "struct" => {
            let mut fields = json["fields"].as_array()?.iter();
            return fields.find_map(|it| below(&it["type"], it["name"].as_str()?));
        }
        "array" | "list" | "map" => {
            let part = |name: &str| json.get(name).or(json.get(format!("{name}Type")));
            let mut names = ["element", "key", "value"].into_iter();
            return names.find_map(|name| below(part(name)?, name));
        }
        _ if serde_json::from_str::<T>(&json.to_string()).is_ok() => return None,
        other => other,
    };
    Some(LakehouseError::UnsupportedType {
        column: path.into(),
        type_name: type_name.into(),
    })
}
