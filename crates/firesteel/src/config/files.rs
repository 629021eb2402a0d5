//! Reads Spark's properties files and Hadoop's XML files.

use std::fmt::Display;
use std::path::Path;

use firesteel_common::{Error, Result, error};
use java_properties::PropertiesIter;
use roxmltree::{Document, Node};

pub fn read_text(path: &Path) -> Result<String> {
    decode(&std::fs::read(path).map_err(|cause| unreadable(path, cause))?, path)
}

/// UTF-8, or what a byte order mark says. As in Spark, every kind of line end becomes `\n`, inside quotes too.
pub fn decode(bytes: &[u8], path: &Path) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        (_, _, true) => Err(unreadable(path, "it is not UTF-8. Save it as UTF-8")),
    }
}

/// Java's format. As in Spark, values lose the spaces around them.
pub fn properties(path: &Path) -> Result<Vec<(String, String)>> {
    let mut entries = Vec::new();
    let text = read_text(path)?;
    PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
        .read_into(|key, value| entries.push((key, value.trim().to_owned())))
        .map_err(|cause| unreadable(path, cause))?;
    Ok(entries)
}

/// `<configuration><property><name>` and `<value>`. As in Hadoop, a property with no value is not set.
pub fn hadoop_xml(path: &Path) -> Result<Vec<(String, String)>> {
    let text = read_text(path)?;
    let document = Document::parse(&text).map_err(|cause| unreadable(path, cause))?;
    let root = document.root_element();
    if !root.has_tag_name("configuration") {
        return Err(unreadable(path, "its root element must be <configuration>"));
    }
    if root.descendants().any(|node| node.has_tag_name("include")) {
        return Err(unreadable(path, "XInclude is not supported. Copy the properties into this file"));
    }
    let properties = root.descendants().filter(|node| node.has_tag_name("property"));
    Ok(properties.filter_map(|property| Some((part(property, "name")?, part(property, "value")?))).collect())
}

fn part(property: Node<'_, '_>, name: &str) -> Option<String> {
    let text: String = match property.children().find(|child| child.has_tag_name(name)) {
        Some(element) => element.children().filter(Node::is_text).filter_map(|text| text.text()).collect(),
        None => property.attribute(name)?.to_owned(),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    error!("IO_ERROR", "Cannot read {}: {cause}.", path.display())
}
