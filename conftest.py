import os

# Whether a progress bar appears depends on the machine's speed, and a notebook's output must not.
os.environ["TQDM_DISABLE"] = "1"
