//! Settings of planning, memory and CPU.

use super::Bytes;

settings! {
    DRIVER_MEMORY: Option<Bytes<20>> = "spark.driver.memory", "", Server,
        "The memory that queries share. The default follows the machine or its cgroup.";
}
