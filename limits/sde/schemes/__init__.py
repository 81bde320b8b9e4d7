"""One step of each scheme, written once for arrays of replicas and of symbols."""
