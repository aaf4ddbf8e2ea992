"""Datasets prepared by the real TensorFlow Datasets."""

import os

os.environ.setdefault("NO_GCE_CHECK", "true")

import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

# Or it would look for each dataset in a public bucket.
gcs_utils._is_gcs_disabled = True
tfds.disable_progress_bar()


def prepare(home, name, features, splits, *, shards=3, version="1.0.0", configs=(), **info):
    """Returns the builder. `splits` gives each one's examples."""

    def describe(self):
        return tfds.core.DatasetInfo(builder=self, features=features, **info)

    def generate(self, downloads):
        return {split: enumerate(examples) for split, examples in splits.items()}

    members = {"name": name, "VERSION": tfds.core.Version(version), "__module__": __name__}
    members |= {"_info": describe, "_split_generators": generate, "_generate_examples": None}
    members["BUILDER_CONFIGS"] = [tfds.core.BuilderConfig(name=config) for config in configs]
    with tfds.core.registered.skip_registration():
        kind = type(name, (tfds.core.GeneratorBasedBuilder,), members)
    settings = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=shards)
    for config in reversed(configs or [None]):
        builder = kind(data_dir=str(home), config=config)
        builder.download_and_prepare(download_config=settings)
    return builder


def loaded(builder, split, **arguments):
    return list(tfds.as_numpy(builder.as_dataset(split, **arguments)))
