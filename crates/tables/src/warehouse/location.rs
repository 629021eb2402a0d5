//! Locations as users write them, and the check that keeps statements inside the allowed folders.

use std::path::{Component, Path, PathBuf};

use firesteel_common::{Error, Result, bail};

use super::{CONTROL, During, Warehouse};

/// The path that a location names. As in Hadoop, nothing in it is percent-decoded.
pub fn local_path(location: &str) -> Result<PathBuf> {
    let scheme = location.split_once(':').filter(|(scheme, rest)| !scheme.contains('/') && rest.starts_with('/'));
    match scheme {
        None => Ok(location.into()),
        Some(("file", rest)) => match rest.strip_prefix("//") {
            None => Ok(rest.into()),
            Some(path) if path.starts_with('/') => Ok(path.into()),
            Some(_) => bail!("INVALID_LOCATION", "'{location}' names a host. Write file:///path for a local path."),
        },
        Some((scheme, _)) => Err(Error::unsupported(format_args!("{scheme}: locations, such as '{location}'"))),
    }
}

pub(super) fn uri(path: &Path) -> String {
    format!("file:{}", path.display())
}

/// The absolute path with links and `..` resolved. It need not exist.
pub(super) fn resolve(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).during("resolve", path)?.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(component),
        }
        if resolved.is_symlink() {
            resolved = resolved.canonicalize().during("follow the link", &resolved)?;
        }
    }
    Ok(resolved)
}

impl Warehouse {
    /// The URI of a path that a statement names. A relative one starts at the working directory.
    pub fn check_location(&self, location: &str) -> Result<String> {
        self.check_location_under(".", location)
    }

    /// The same, where a relative path starts at `base`: for a table, its database's location.
    pub fn check_location_under(&self, base: &str, location: &str) -> Result<String> {
        if location.is_empty() {
            bail!("INVALID_EMPTY_LOCATION", "The location is empty. Give the path of a folder.");
        }
        Ok(uri(&self.check_path(&local_path(base)?.join(local_path(location)?))?))
    }

    pub(super) fn check_path(&self, path: &Path) -> Result<PathBuf> {
        // A link that cannot be followed gets the same answer, so that nothing is learnt of other folders.
        let resolved = resolve(path).ok().filter(|path| self.allowed.iter().any(|folder| path.starts_with(folder)));
        match resolved {
            None => bail!(
                "PATH_NOT_ALLOWED",
                "{} is outside the warehouse. Start the server with its folder in firesteel.files.allowed.",
                path.display()
            ),
            Some(path) if path.iter().any(|name| name == CONTROL) => {
                bail!("PATH_NOT_ALLOWED", "{} is in one of Firesteel's own folders. Name another.", path.display())
            }
            Some(path) => Ok(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_spelling_of_a_local_path() {
        for location in ["/a/b%20c:d", "file:/a/b%20c:d", "file:///a/b%20c:d"] {
            assert_eq!(local_path(location), Ok("/a/b%20c:d".into()));
        }
        assert_eq!(local_path("file://host/a").unwrap_err().class(), "INVALID_LOCATION");
        assert_eq!(local_path("s3a://bucket/a").unwrap_err().class(), "UNSUPPORTED_FEATURE");
    }
}
