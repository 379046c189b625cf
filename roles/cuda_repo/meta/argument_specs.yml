---
argument_specs:
  main:
    short_description: Set up NVIDIA's repository, its key and its priority
    description: Entries that others made for the same repository are disabled, so that apt or dnf sees it once.
    options:
      cuda_repo_key_fingerprint:
        description: The full fingerprint of the key, for a mirror that signs with its own. By default, NVIDIA's.
        type: str
      cuda_repo_retired_keys:
        description: The full fingerprints of keys to take out of the legacy keyrings. By default, NVIDIA's 7fa2af80.
        type: raw
