//! Calls between peers, over a network in memory.
