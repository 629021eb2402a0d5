//! The flags of Spark's scripts. Most are another name for a setting.

use std::path::PathBuf;

use firesteel_common::settings::{Bytes, Value};

macro_rules! flags {
    ($($(#[$attribute:meta])* $flag:ident = $key:literal;)+) => {
        #[derive(clap::Args)]
        pub struct Flags {
            /// Any setting.
            #[arg(short, long, value_name = "KEY=VALUE", value_parser = key_and_value)]
            pub conf: Vec<(String, String)>,
            /// Any setting, such as hive.server2.thrift.port=10002. Wins over --conf.
            #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
            pub hiveconf: Vec<(String, String)>,
            /// Settings to read in place of spark-defaults.conf.
            #[arg(long, value_name = "FILE")]
            pub properties_file: Option<PathBuf>,
            /// Read spark-defaults.conf too, beneath --properties-file.
            #[arg(long)]
            pub load_spark_defaults: bool,
            /// Say more: `serve` logs where each setting came from, and `sql` echoes each statement.
            #[arg(short, long)]
            pub verbose: bool,
            $($(#[$attribute])* #[arg(long, allow_hyphen_values = true)] $flag: Option<String>,)+
        }

        impl Flags {
            /// The settings that the named flags stand for.
            pub fn named(&self) -> Vec<(String, String)> {
                let flags = [$(($key, &self.$flag)),+].into_iter();
                flags.filter_map(|(key, value)| Some((key.to_owned(), value.clone()?))).collect()
            }
        }
    };
}

flags! {
    /// local, local[N] or local[*]: how many threads compute.
    master = "spark.master";
    /// Only client: Firesteel runs where it is started.
    deploy_mode = "spark.submit.deployMode";
    /// A name for this server.
    name = "spark.app.name";
    /// The memory that queries share, such as 8g.
    driver_memory = "spark.driver.memory";
    /// How many threads compute.
    driver_cores = "spark.driver.cores";
    /// Only -Duser.timezone has an effect.
    driver_java_options = "spark.driver.extraJavaOptions";
    #[arg(hide = true)] driver_class_path = "spark.driver.extraClassPath";
    #[arg(hide = true)] driver_library_path = "spark.driver.extraLibraryPath";
    #[arg(hide = true, value_parser = size)] executor_memory = "spark.executor.memory";
    #[arg(hide = true)] executor_cores = "spark.executor.cores";
    #[arg(hide = true)] num_executors = "spark.executor.instances";
    #[arg(hide = true)] total_executor_cores = "spark.cores.max";
    #[arg(hide = true)] queue = "spark.yarn.queue";
    #[arg(hide = true)] jars = "spark.jars";
    #[arg(hide = true)] packages = "spark.jars.packages";
    #[arg(hide = true)] exclude_packages = "spark.jars.excludes";
    #[arg(hide = true)] repositories = "spark.jars.repositories";
    #[arg(hide = true)] files = "spark.files";
    #[arg(hide = true)] py_files = "spark.submit.pyFiles";
    #[arg(hide = true)] archives = "spark.archives";
    #[arg(hide = true)] principal = "spark.kerberos.principal";
    #[arg(hide = true)] keytab = "spark.kerberos.keytab";
}

fn size(text: &str) -> Result<String, String> {
    Bytes::<20>::parse(text).map(|_| text.to_owned()).map_err(|expected| format!("give {expected}"))
}

pub fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
