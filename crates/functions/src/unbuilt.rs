//! The functions that Spark has and Firesteel does not, so that a call of one is refused by name.

use firesteel_common::Error;

/// Each group of names, and what to do instead.
pub(crate) const UNBUILT: &[(&[&str], &str)] = &[
    (
        &["java_method", "reflect", "try_reflect"],
        "There is no JVM. Use a built-in function, or write one with `CREATE FUNCTION ... RETURN`.",
    ),
    (&["spark_partition_id"], "Rows are not divided into Spark's tasks. `input_file_name()` gives a row's file."),
    (&["python_worker_logs"], "There are no Python workers. Read the server's log."),
    (
        &["st_asbinary", "st_geogfromwkb", "st_geomfromwkb", "st_setsrid", "st_srid"],
        "There are no geospatial types. Keep the WKB in a BINARY column.",
    ),
    (&["approx_top_k_accumulate", "approx_top_k_combine", "approx_top_k_estimate"], "Use `approx_top_k`."),
    (
        &["from_avro", "from_protobuf", "schema_of_avro", "to_avro", "to_protobuf"],
        "Convert the data before it is loaded, or use `from_json` and `to_json`.",
    ),
];

/// The refusal of a call of `name`, in any case, if it is one of these.
pub fn unbuilt(name: &str) -> Option<Error> {
    let name = name.to_ascii_lowercase();
    let (_, cure) = UNBUILT.iter().find(|(names, _)| names.contains(&name.as_str()))?;
    let refusal = Error::unsupported(format_args!("the function `{name}`"));
    Some(Error::new(refusal.class(), format!("{} {cure}", refusal.message())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_nothing_that_is_built() {
        let built: Vec<_> =
            UNBUILT.iter().flat_map(|(names, _)| *names).filter_map(|name| crate::lookup(name)).collect();
        assert_eq!(built.iter().map(|function| function.name).collect::<Vec<_>>(), [""; 0]);
    }
}
