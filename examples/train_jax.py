"""Trains a small CNN over all of JAX's devices: `python examples/train_jax.py FOLDER`."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from photo_splits import argument_parser, splits

import pipeline


def initial_weights(classes):
    normal = np.random.default_rng(0).standard_normal
    sizes = [(3, 16), (16, 32), (32, 64)]
    kernels = [normal((3, 3, *size), np.float32) * (2 / 9 / size[0]) ** 0.5 for size in sizes]
    return [*kernels, np.zeros((6 * 6 * 64, classes), np.float32)]


@jax.jit
def logits_of(weights, x):
    for kernel in weights[:-1]:
        x = jax.lax.conv_general_dilated(
            x, kernel, (2, 2), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
        )
        x = jax.nn.relu(jax.nn.standardize(x, axis=(1, 2)))
    return x.reshape(len(x), -1) @ weights[-1]


@jax.jit
def step(weights, x, y):
    def loss(weights):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits_of(weights, x)), y[:, None], 1).mean()

    return jax.tree.map(lambda w, slope: w - 0.03 * slope, weights, jax.grad(loss)(weights))


def main():
    arguments = argument_parser(__doc__).parse_args()
    pipeline.random.set_seed(0)
    train, test = splits(arguments.folder)
    by_rows = NamedSharding(Mesh(jax.devices(), ("data",)), PartitionSpec("data"))
    loader = train.batch(32, drop_remainder=True).as_jax(by_rows)

    weights = initial_weights(len(train.class_names))
    for _ in range(arguments.epochs):
        for x, y in loader:
            weights = jax.block_until_ready(step(weights, x, y))

    weights = jax.device_get(weights)
    batches = test.batch(100).as_jax(shard=False)
    right = sum(int((logits_of(weights, x).argmax(1) == y).sum()) for x, y in batches)
    print(f"held-out accuracy {right / len(test):.0%}")


if __name__ == "__main__":
    main()
