//! A lake of every kind of table on SeaweedFS: signed, unsigned, under faults and partly denied.

use lakeql_fixtures::{RemoteLake, S3Server};
use lakeql_source::object_store::ObjectStoreExt;
use lakeql_source::{Location, SourceDiscovery, SourceTarget, Stores, block_on, concurrently};
use serde_json::json;

use super::Args;
use super::seaweed::Seaweed;
use crate::Result;

const URL: &str = "s3://lake/prod";
/// More than fit on one page of a listing.
const MANY: usize = 1100;

pub fn check(args: &Args) -> Result {
    let lake = RemoteLake::new()?;
    let root = Location::from_path(lake.path())?;
    let every_file = SourceDiscovery::new().hidden_files(true);
    let files = every_file.discover(&SourceTarget::Directory(root.clone()), &Stores::default())?;
    let keys: Vec<_> = files
        .iter()
        .filter_map(|it| it.location.relative_to(&root))
        .collect();

    let allowed = [
        "eu/",
        "us/",
        "sales/",
        "crm/",
        "types/",
        "odd names/",
        "exports/orders/year=2023/",
    ];
    let others = keys.iter().filter(|key| {
        !key.starts_with(RemoteLake::PARTITION) && !allowed.iter().any(|it| key.starts_with(it))
    });
    let reads = allowed
        .iter()
        .chain(others)
        .map(|prefix| format!("Read:lake/prod/{prefix}*"));
    let limited = json!({
        "name": "limited",
        "credentials": [{"accessKey": "LIMITED", "secretKey": S3Server::SECRET}],
        "actions": reads.chain(["List:lake".to_owned()]).collect::<Vec<_>>(),
    });
    let anonymous = json!({"name": "anonymous", "actions": ["Read:public", "List:public"]});
    let server = Seaweed::start(&args.weed, vec![limited, anonymous])?;
    let stores = Stores::new(server.storage_options());
    let put = |url: String, content: Vec<u8>| -> Result {
        let (store, path) = stores.resolve(&Location::parse(&url)?)?;
        block_on(store.put(&path, content.into()))?;
        Ok(())
    };
    for bucket in ["lake", "public"] {
        server.shell(&format!("s3.bucket.create -name {bucket}"))?;
        for key in &keys {
            put(
                format!("s3://{bucket}/prod/{key}"),
                stores.read(&root.join(key))?.into(),
            )?;
        }
    }

    lake.check(URL, stores.clone())?;
    println!("{} tables read as they do on disk", lake.tables());
    let unsigned = stores.with_options([("skip_signature", "true")].into_iter().collect());
    lake.check("s3://public/prod", unsigned)?;
    println!("a public bucket reads unsigned");
    lake.check_under_faults(URL, &S3Server::in_front_of(&server.endpoint()))?;
    println!("503s and cut responses give whole tables or clear errors");
    lake.check_denied(
        URL,
        Stores::new(server.storage_options().with("access_key_id", "LIMITED")),
    )?;
    println!("a denied partition fails its table alone");

    let numbers: Vec<_> = (0..MANY).collect();
    let uploads = concurrently(true, &numbers, |it| {
        put(format!("s3://lake/many/{it}.csv"), b"a\n1\n".into())
    });
    uploads.into_iter().collect::<Result>()?;
    let listed = SourceDiscovery::new()
        .discover(&"s3://lake/many/*.csv".into(), &stores)?
        .len();
    if listed != MANY {
        return Err(format!("{listed} of {MANY} objects were listed").into());
    }
    println!("a listing of {MANY} objects follows every page");
    Ok(())
}
