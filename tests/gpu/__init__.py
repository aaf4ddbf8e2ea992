"""What must hold on a real GPU. With PIPELINE_TEST_DEVICE=cpu, what needs none runs on the CPU."""

import os

DEVICE = os.environ.get("PIPELINE_TEST_DEVICE", "cuda")
