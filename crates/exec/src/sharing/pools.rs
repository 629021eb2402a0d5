//! Which pool a statement runs in, from the settings and Spark's `fairscheduler.xml`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use firesteel_common::settings::Value;
use firesteel_common::settings::execution::{self, SchedulingMode};
use firesteel_common::{Result, Settings, error};
use parking_lot::Mutex;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum PoolName {
    Named(Arc<str>),
    /// Where no file defines pools, each user has one.
    User(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Policy {
    pub weight: usize,
    /// Threads that the pool gets before weights count.
    pub min_share: usize,
    /// How its own statements share what it gets.
    pub mode: SchedulingMode,
}

impl Policy {
    /// Spark's defaults, also for a pool that the file does not define.
    pub const DEFAULT: Self = Self { weight: 1, min_share: 0, mode: SchedulingMode::Fifo };
}

pub(super) struct Pools {
    mode: SchedulingMode,
    file: Option<(PathBuf, Mutex<Definitions>)>,
}

struct Definitions {
    modified: Option<SystemTime>,
    policies: HashMap<String, Policy>,
}

impl Pools {
    pub fn load(settings: &Settings) -> Result<Self> {
        let file = settings.get(&execution::ALLOCATION_FILE).map(|location| -> Result<_> {
            let path = PathBuf::from(location.strip_prefix("file:").unwrap_or(&location));
            let definitions = Definitions { modified: modified(&path), policies: read(&path)? };
            Ok((path, Mutex::new(definitions)))
        });
        Ok(Self { mode: settings.get(&execution::SCHEDULER_MODE), file: file.transpose()? })
    }

    pub fn pool_for(&self, user: &str, settings: &Settings) -> (PoolName, Policy) {
        let fair = Policy { mode: SchedulingMode::Fair, ..Policy::DEFAULT };
        match (self.mode, &self.file, settings.get(&execution::POOL)) {
            (SchedulingMode::Fifo, ..) => (PoolName::Named("default".into()), Policy::DEFAULT),
            (_, None, None) => (PoolName::User(user.into()), fair),
            (_, None, Some(name)) => (PoolName::Named(name.into()), fair),
            (_, Some((path, definitions)), name) => {
                let name = name.as_deref().unwrap_or("default");
                let mut definitions = definitions.lock();
                definitions.refresh(path);
                (PoolName::Named(name.into()), definitions.policies.get(name).copied().unwrap_or(Policy::DEFAULT))
            }
        }
    }
}

impl Definitions {
    fn refresh(&mut self, path: &Path) {
        let now = modified(path);
        if std::mem::replace(&mut self.modified, now) != now {
            match read(path) {
                Ok(policies) => self.policies = policies,
                Err(error) => tracing::warn!("the pools stay as they were: {}", error.message()),
            }
        }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

fn read(path: &Path) -> Result<HashMap<String, Policy>> {
    let parse = |bytes: Vec<u8>| match encoding_rs::UTF_8.decode(&bytes) {
        (xml, _, false) => parse(&xml),
        _ => Err("it is not UTF-8; save it as that".to_owned()),
    };
    let policies = fs::read(path).map_err(|cause| cause.to_string()).and_then(parse);
    policies.map_err(|cause| {
        error!("INVALID_CONF_VALUE", "Cannot use {} as spark.scheduler.allocation.file: {cause}.", path.display())
    })
}

fn parse(xml: &str) -> Result<HashMap<String, Policy>, String> {
    let document = roxmltree::Document::parse(xml).map_err(|cause| cause.to_string())?;
    let mut policies = HashMap::new();
    for pool in document.root_element().children().filter(roxmltree::Node::is_element) {
        let name = pool.attribute("name").filter(|_| pool.has_tag_name("pool"));
        let name = name.ok_or("each element under the root must be a <pool name=\"...\">")?;
        let mut policy = Policy::DEFAULT;
        for property in pool.children().filter(roxmltree::Node::is_element) {
            let (key, text) = (property.tag_name().name(), property.text().unwrap_or_default());
            let invalid = |expected| format!("pool '{name}' has the {key} '{text}'; give {expected}");
            match key {
                "weight" => policy.weight = std::num::NonZeroUsize::parse(text).map_err(invalid)?.get(),
                "minShare" => policy.min_share = usize::parse(text).map_err(invalid)?,
                "schedulingMode" => policy.mode = SchedulingMode::parse(text).map_err(invalid)?,
                _ => return Err(format!("pool '{name}' has <{key}>; give weight, minShare or schedulingMode")),
            }
        }
        if policies.insert(name.to_owned(), policy).is_some() {
            return Err(format!("pool '{name}' is defined twice; remove one"));
        }
    }
    Ok(policies)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_file_saved_on_windows() {
        let xml = "\u{feff}<?xml version=\"1.0\"?>\r\n<allocations><!-- BI -->\r\n<pool name=\"bi\">\r\n\
                   <schedulingMode>fair</schedulingMode><weight> 3 </weight></pool><pool name=\"etl\"/></allocations>";
        let policies = parse(xml).unwrap();
        assert_eq!(policies["bi"], Policy { weight: 3, min_share: 0, mode: SchedulingMode::Fair });
        assert_eq!(policies["etl"], Policy::DEFAULT);
    }

    #[test]
    fn names_a_bad_value() {
        let cause = parse("<allocations><pool name='a'><weight>0</weight></pool></allocations>").unwrap_err();
        assert_eq!(cause, "pool 'a' has the weight '0'; give a whole number, 1 or more");
    }
}
