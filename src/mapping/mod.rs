//! Finds the items of a call, judges a reply, and cuts a request down. Pure.
