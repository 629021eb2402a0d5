//! Runs the sqllogictest files under `tests/sql` through HiveServer2. `docs/testing.md` describes their format.

mod client;
mod script;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};

use clap::Parser;
use script::{Script, Tally};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Arguments {
    /// Use the server on this port of 127.0.0.1, which may be Spark. The default is to start Firesteel.
    #[arg(long)]
    port: Option<u16>,
    /// Rewrite the expected results with the server's.
    #[arg(long)]
    record: bool,
    /// Files or folders. Any other word picks the files whose paths hold it.
    paths: Vec<String>,
}

/// Firesteel on a scratch warehouse, until it is dropped.
struct Server(Child);

impl Server {
    fn start(folder: &Path) -> Result<(Self, u16)> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_firesteel"));
        command.args(["serve", "--hiveconf", "hive.server2.thrift.port=0", "--conf"]);
        command.arg(format!("firesteel.files.allowed={}", folder.display()));
        command.env_clear().env("TZ", "UTC").env("FIRESTEEL_LOG", "error");
        let mut server = Self(command.current_dir(folder).stdout(Stdio::piped()).spawn()?);
        let mut url = String::new();
        BufReader::new(server.0.stdout.take().ok_or("no output")?).read_line(&mut url)?;
        let port = url.rsplit([':', '/']).nth(1).ok_or("the server did not start")?.parse()?;
        Ok((server, port))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let scratch = tempfile::Builder::new().prefix("firesteel-sql-").tempdir()?;
    let (_server, port) = match arguments.port {
        Some(port) => (None, port),
        None => Server::start(scratch.path()).map(|(server, port)| (Some(server), port))?,
    };
    let mut tally = Tally::default();
    for path in chosen_files(&arguments.paths)? {
        if let Err(error) = Script::new(&path, port, scratch.path()).run(arguments.record, &mut tally).await {
            println!("{}: {error}\n", path.display());
            tally.failed += 1;
        }
    }
    println!("{} passed, {} failed", tally.passed, tally.failed);
    Ok(if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn chosen_files(words: &[String]) -> Result<Vec<PathBuf>> {
    let all = || files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/sql").canonicalize()?);
    if words.is_empty() {
        return all();
    }
    let mut files = Vec::new();
    for word in words {
        match Path::new(word).exists() {
            true => files.extend(files_under(Path::new(word))?),
            false => files.extend(all()?.into_iter().filter(|path| path.to_string_lossy().contains(word))),
        }
    }
    Ok(files)
}

fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(Vec::from_iter(path.extension().is_some_and(|end| end == "slt").then(|| path.to_owned())));
    }
    let mut files = Vec::new();
    for entry in path.read_dir()? {
        files.extend(files_under(&entry?.path())?);
    }
    files.sort();
    Ok(files)
}
