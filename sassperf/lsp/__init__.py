"""The language server. `server` speaks the protocol; `surveying` does the work, in a `worker` process."""
