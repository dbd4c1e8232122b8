//! Credentials, region and endpoint from `~/.aws`, which `object_store` does not read.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use object_store::client::{HttpConnector, ReqwestConnector};
use object_store::{ClientOptions, CredentialProvider};
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, SharedConfig};
use reqsign_core::{CommandExecute, CommandOutput, Context, HttpSend, OsEnv, ProvideCredential};
use reqsign_file_read_tokio::TokioFileRead;
use tokio::sync::Mutex;

/// Temporary credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

pub(super) struct AwsProfile {
    pub(super) region: Option<String>,
    pub(super) endpoint: Option<String>,
    pub(super) credentials: Option<AwsCredentialProvider>,
}

impl AwsProfile {
    /// Reads the profile `name`, else the one in `AWS_PROFILE`, else the default one. Only the
    /// default one may lack credentials.
    pub(super) async fn load(name: Option<&str>) -> Result<Self, String> {
        let variable = std::env::var("AWS_PROFILE")
            .ok()
            .filter(|it| !it.is_empty());
        let named = name.or(variable.as_deref());
        let name = named.unwrap_or("default");
        let failed = |error| format!("the AWS profile `{name}` cannot be used: {error}");

        let context = Context::new()
            .with_env(OsEnv)
            .with_file_read(TokioFileRead)
            .with_http_send(Host)
            .with_command_execute(Host);
        let config = SharedConfig::new().with_profile(name);
        let profile = config.load(&context).await.map_err(failed)?;
        let builder = DefaultCredentialProvider::builder().with_profile(name);
        let source = builder.no_env().no_ecs().no_imds().build();
        let credentials = match source.provide_credential(&context).await.map_err(failed)? {
            Some(first) => Some(Arc::new(Renewing {
                current: Mutex::new(first),
                source,
                context,
            }) as AwsCredentialProvider),
            None if named.is_none() => None,
            None => {
                return Err(format!(
                    "the AWS profile `{name}` is missing or has no credentials"
                ));
            }
        };
        Ok(Self {
            region: profile.region().map(str::to_owned),
            endpoint: profile.endpoint_url().map(str::to_owned),
            credentials,
        })
    }
}

struct Renewing {
    source: DefaultCredentialProvider,
    context: Context,
    current: Mutex<Credential>,
}

impl std::fmt::Debug for Renewing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("AwsProfile")
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        let deadline = SystemTime::now() + RENEWAL_MARGIN;
        if current
            .expires_in
            .is_some_and(|it| it.as_system_time() < deadline)
        {
            let renewed = self.source.provide_credential(&self.context).await;
            let renewed = renewed.map_err(|error| object_store::Error::Generic {
                store: "S3",
                source: format!("the AWS profile's credentials cannot be renewed: {error}").into(),
            })?;
            *current = renewed.unwrap_or_else(|| current.clone());
        }
        Ok(Arc::new(AwsCredential {
            key_id: current.access_key_id.clone(),
            secret_key: current.secret_access_key.clone(),
            token: current.session_token.clone(),
        }))
    }
}

/// Runs a profile's `credential_process`, and sends its requests to STS and SSO.
#[derive(Debug)]
struct Host;

fn unexpected(error: impl ToString) -> reqsign_core::Error {
    reqsign_core::Error::unexpected(error.to_string())
}

impl HttpSend for Host {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> reqsign_core::Result<http::Response<Bytes>> {
        let options = ClientOptions::new().with_allow_http(true);
        let client = ReqwestConnector::default()
            .connect(&options)
            .map_err(unexpected)?;
        let response = client.execute(request.map(Into::into)).await;
        let (head, body) = response.map_err(unexpected)?.into_parts();
        Ok(http::Response::from_parts(
            head,
            body.bytes().await.map_err(unexpected)?,
        ))
    }
}

impl CommandExecute for Host {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        args: &'a [&'a str],
    ) -> reqsign_core::Result<CommandOutput> {
        let mut command = std::process::Command::new(program);
        command.args(args);
        let output = tokio::task::spawn_blocking(move || command.output()).await;
        let output = output.map_err(unexpected)??;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}
