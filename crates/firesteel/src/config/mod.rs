//! Gathers the settings from the files, the flags and the environment, with Spark's precedence.

mod files;
mod flags;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

pub use files::{decode, read_text};
use firesteel_common::settings::{self, Zone, execution, server, sql};
use firesteel_common::{Error, Result, Settings, bail};
pub use flags::{Flags, key_and_value};

/// The value that wins for each key, and where it came from.
#[derive(Default)]
struct Layers(BTreeMap<String, (String, String)>);

pub fn load(flags: &Flags) -> Result<Settings> {
    let mut layers = Layers::default();
    layers.add_environment("SPARK_DRIVER_MEMORY", execution::DRIVER_MEMORY.row.key);
    layers.add_files(flags)?;
    layers.add("--conf", flags.conf.clone());
    layers.add("--hiveconf", flags.hiveconf.clone());
    layers.add("a flag", flags.named());
    layers.add_environment("HIVE_SERVER2_THRIFT_PORT", server::PORT.row.key);
    layers.add_environment("HIVE_SERVER2_THRIFT_BIND_HOST", server::HOST.row.key);
    layers.add_fallbacks();

    let mut settings = Settings::default();
    for (key, (value, source)) in &layers.0 {
        if flags.verbose {
            tracing::info!("{key} is from {source}");
        }
        let with_source = |error: Error| Error::new(error.class(), format!("{} (From {source}.)", error.message()));
        settings.set(key, value).map_err(with_source)?;
    }
    if let Some(mode) = settings.text("spark.submit.deployMode").filter(|mode| *mode != "client") {
        bail!("INVALID_CONF_VALUE", "A Thrift server cannot run in deploy mode '{mode}'. Use --deploy-mode client.");
    }
    Ok(settings)
}

/// Names the keys that have no effect. Their values may be secrets.
pub fn log_unused(settings: &Settings) {
    let is_used = |key: &str| settings::row(key).is_some() || USED_AT_START.contains(&key);
    let unused: Vec<_> = settings.iter().map(|(key, _)| key).filter(|key| !is_used(key)).collect();
    if !unused.is_empty() {
        tracing::info!("Not needed here, and ignored: {}", unused.join(", "));
    }
}

const HIVE_WAREHOUSE: &str = "hive.metastore.warehouse.dir";
const JAVA_OPTIONS: &str = "spark.driver.extraJavaOptions";
const USED_AT_START: [&str; 4] = [HIVE_WAREHOUSE, JAVA_OPTIONS, "spark.app.name", "spark.submit.deployMode"];

impl Layers {
    /// Puts `entries` over what is there. Spark passes `spark.hadoop.hive.x` and `spark.hive.x` on as `hive.x`.
    fn add(&mut self, source: &str, entries: Vec<(String, String)>) {
        for (key, value) in entries {
            let mut unprefixed = ["spark.hadoop.", "spark."].into_iter().filter_map(|prefix| key.strip_prefix(prefix));
            let key = unprefixed.find(|key| key.starts_with("hive.")).unwrap_or(&key);
            self.0.insert(key.to_owned(), (value, source.to_owned()));
        }
    }

    fn add_environment(&mut self, variable: &str, key: &str) {
        let value = env::var(variable).ok().filter(|value| !value.is_empty());
        self.add(variable, Vec::from_iter(value.map(|value| (key.to_owned(), value))));
    }

    fn add_files(&mut self, flags: &Flags) -> Result<()> {
        let home = || env::var_os("SPARK_HOME").map(|home| Path::new(&home).join("conf"));
        let folder = env::var_os("SPARK_CONF_DIR").map(PathBuf::from).or_else(home);
        let in_folder = |name: &str| folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.exists());
        if let Some(path) = in_folder("hive-site.xml") {
            self.add(&path.display().to_string(), files::hadoop_xml(&path)?);
        }
        let use_defaults = flags.properties_file.is_none() || flags.load_spark_defaults;
        for path in in_folder("spark-defaults.conf").filter(|_| use_defaults).iter().chain(&flags.properties_file) {
            self.add(&path.display().to_string(), files::properties(path)?);
        }
        Ok(())
    }

    fn add_fallbacks(&mut self) {
        if let Some(hive_warehouse) = self.0.get(HIVE_WAREHOUSE).cloned() {
            self.0.entry(settings::files::WAREHOUSE.row.key.to_owned()).or_insert(hive_warehouse);
        }
        if let Some(zone) = self.machine_zone() {
            for key in [sql::TIME_ZONE.row.key, settings::files::MACHINE_ZONE.row.key] {
                self.0.entry(key.to_owned()).or_insert((zone.clone(), "this machine".to_owned()));
            }
        }
    }

    /// The zone that Spark's JVM would have.
    fn machine_zone(&self) -> Option<String> {
        let options = self.0.get(JAVA_OPTIONS).map_or("", |(options, _)| options);
        let option = options.split_whitespace().rev().find_map(|option| option.strip_prefix("-Duser.timezone="));
        let variable = env::var("TZ").ok().map(|zone| zone.trim_start_matches(':').to_owned());
        let candidates = [option.map(str::to_owned), variable, iana_time_zone::get_timezone().ok()];
        candidates.into_iter().flatten().find(|zone| Zone::from_id(zone).is_some())
    }
}
