//! Checks that lakeql can be packaged, installed and depended on from outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::programs::{output, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The layers that a project can use without building Polars.
const LIGHT_LAYERS: [&str; 2] = ["lakeql-sql", "lakeql-source"];

#[derive(clap::Args)]
pub struct Args {
    /// Where to build; one that holds a release build saves most of the time
    #[arg(long, default_value = "target")]
    target_dir: PathBuf,
}

struct Check {
    workspace: PathBuf,
    outside: PathBuf,
    target: PathBuf,
}

pub fn run(args: &Args) -> Result {
    let outside = tempfile::tempdir()?;
    let check = Check {
        workspace: workspace().to_owned(),
        outside: outside.path().to_owned(),
        target: std::path::absolute(&args.target_dir)?,
    };
    check.unpack_packages()?;
    LIGHT_LAYERS
        .into_iter()
        .try_for_each(|layer| check.use_alone(layer))?;
    let packaged = check.outside.join(format!("lakeql-cli-{VERSION}"));
    check.install(
        "packages",
        &["--locked", "--path", &packaged.to_string_lossy()],
    )?;
    let url = url::Url::from_file_path(&check.workspace).map_err(|()| "no URL for the checkout")?;
    // From git, cargo reads no project's settings, and without them would build Polars again.
    let settings = check
        .workspace
        .join(".cargo/config.toml")
        .display()
        .to_string();
    let arguments = [
        "--locked",
        "--config",
        &settings,
        "--git",
        url.as_str(),
        "lakeql-cli",
    ];
    // Cargo takes a git checkout's crates and the workspace's for the same, and would reuse either.
    let forget_builds = || check.cargo(&check.workspace, &["clean", "--release", "--workspace"]);
    forget_builds()?;
    let installed = check.install("git", &arguments);
    forget_builds().and(installed)
}

impl Check {
    fn cargo(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        output(
            Command::new(env!("CARGO"))
                .args(arguments)
                .current_dir(folder)
                .env("CARGO_TARGET_DIR", &self.target),
        )
    }

    /// Packages every crate, and lets the unpacked copies stand in for a registry's.
    fn unpack_packages(&self) -> Result {
        let package = "package --workspace --exclude xtask --exclude lakeql-fixtures --no-verify";
        self.cargo(&self.workspace, &package.split(' ').collect::<Vec<_>>())?;
        let mut config = fs::read_to_string(self.workspace.join(".cargo/config.toml"))?;
        config += "[patch.crates-io]\n";
        for folder in fs::read_dir(self.workspace.join("crates"))? {
            let name = folder?.file_name().display().to_string();
            let archive = self.target.join(format!("package/{name}-{VERSION}.crate"));
            output(
                Command::new("tar")
                    .arg("-xf")
                    .arg(archive)
                    .current_dir(&self.outside),
            )?;
            if name != "lakeql-cli" {
                config += &format!("{name} = {{ path = \"{name}-{VERSION}\" }}\n");
            }
        }
        fs::create_dir(self.outside.join(".cargo"))?;
        Ok(fs::write(self.outside.join(".cargo/config.toml"), config)?)
    }

    fn use_alone(&self, layer: &str) -> Result {
        let name = format!("uses-{layer}");
        self.cargo(&self.outside, &["new", "--quiet", "--vcs=none", &name])?;
        let project = self.outside.join(name);
        let manifest = fs::read_to_string(project.join("Cargo.toml"))?;
        fs::write(
            project.join("Cargo.toml"),
            format!("{manifest}{layer} = \"{VERSION}\"\n"),
        )?;
        if self
            .cargo(&project, &["tree", "--quiet"])?
            .contains("polars")
        {
            return Err(format!("{layer} brings Polars with it").into());
        }
        self.cargo(&project, &["build", "--quiet"])?;
        println!("{layer} builds alone, without Polars");
        Ok(())
    }

    /// Installs the binary, and runs the README's query with it.
    fn install(&self, source: &str, arguments: &[&str]) -> Result {
        let root = self.outside.join(source);
        self.cargo(
            &self.outside,
            &[&["install", "--root", &root.to_string_lossy()], arguments].concat(),
        )?;
        let readme = fs::read_to_string(self.workspace.join("README.md"))?;
        let query = readme
            .split_once("-c \"")
            .and_then(|(_, rest)| rest.split_once('"'));
        let mut lakeql = Command::new(root.join("bin/lakeql"));
        lakeql
            .arg(self.workspace.join("fixtures/sample-lake"))
            .current_dir(&self.outside);
        let answer = output(lakeql.args([
            "--format=table",
            "-c",
            query.ok_or("the README has no query")?.0,
        ]))?;
        if !readme.contains(&answer) {
            return Err(format!("installed from {source}, lakeql answers:\n{answer}").into());
        }
        println!("installed from {source}, lakeql gives the README's answer");
        Ok(())
    }
}
