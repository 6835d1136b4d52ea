//! A bookie as its clients and its disks see it. All but `real_disk` run on the simulated disk and a paused clock.

mod collection;
mod connections;
mod following;
mod identity;
mod inspecting;
mod mending;
mod peer;
mod power_cuts;
mod reading;
mod real_disk;
mod rejoining;
mod replay;
mod rig;
mod thresholds;
mod writing;
