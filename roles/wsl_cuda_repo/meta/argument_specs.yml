---
argument_specs:
  main:
    short_description: Check WSL, set up NVIDIA's repositories for it, and keep Linux drivers out
    description: It writes nothing under /usr/lib/wsl, which belongs to the Windows driver.
    options:
      cuda_repo_key_fingerprint:
        description: The full fingerprint of the key, for a mirror that signs with its own. By default, NVIDIA's.
        type: str
      cuda_repo_retired_keys:
        description: The full fingerprints of keys to take out of the legacy keyrings. By default, NVIDIA's 7fa2af80.
        type: raw
