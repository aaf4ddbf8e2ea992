import pickle

import keras
import numpy as np
import pytest

from pipeline import Dataset
from pipeline._frameworks.keras.loader import KerasLoader
from tests.helpers import as_python, run_example

COUNT, BATCH, EPOCHS = 22, 4, 3
X = np.arange(COUNT, dtype=np.float32)[:, None]
BACKEND = keras.backend.backend()


class Recorder(keras.layers.Layer):
    """Writes down, in its own weights, the inputs that the model is trained on."""

    def build(self, shape):
        settings = {"initializer": "zeros", "trainable": False}
        self.seen = self.add_weight((2 * EPOCHS * COUNT,), **settings)
        self.count = self.add_weight((), dtype="int32", **settings)

    def call(self, x, training=False):
        if training:
            places = self.count + keras.ops.cumsum(keras.ops.ones_like(x[:, 0], "int32")) - 1
            self.seen.assign(keras.ops.scatter_update(self.seen, places[:, None], x[:, 0]))
            self.count.assign(keras.ops.max(places) + 1)
        return x / COUNT


def new_model(**settings):
    layers = [keras.Input((1,)), Recorder(), keras.layers.Dense(1, kernel_initializer="zeros")]
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.SGD(0.3), "mse", **settings)
    return model


def trained_on(model):
    seen, count = (keras.ops.convert_to_numpy(weight) for weight in model.layers[0].weights)
    return seen[:count].astype(int).tolist()


def rows(kind):
    pairs = Dataset.from_tensor_slices((X, 2 * X / COUNT))
    if kind == "Python":
        return pairs.map(as_python(lambda x, y: (x, y)))
    return pairs if kind == "known" else pairs.filter(lambda x, y: x[0] >= 0)


@pytest.mark.parametrize(
    ("kind", "at_once"), [("known", 1), ("unknown", 1), ("Python", 1), ("known", 2)]
)
def test_fit_sees_every_element_in_a_new_order_each_epoch(kind, at_once):
    model, plain = new_model(steps_per_execution=at_once), rows(kind).batch(BATCH)
    shuffled = rows(kind).shuffle(COUNT, seed=1).batch(BATCH)
    history = model.fit(shuffled, validation_data=plain, epochs=EPOCHS, verbose=0).history
    epochs = np.reshape(trained_on(model), (EPOCHS, COUNT)).tolist()
    assert all(sorted(epoch) == list(range(COUNT)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == EPOCHS
    assert history["val_loss"][-1] < 0.1

    expected = model.predict(X, verbose=0)
    np.testing.assert_allclose(model.predict(plain, verbose=0), expected, rtol=1e-5)
    loss = np.mean((expected - 2 * X / COUNT) ** 2)
    assert model.evaluate(plain, verbose=0) == pytest.approx(loss, rel=1e-3)


def test_an_endless_dataset_goes_on_from_epoch_to_epoch_and_builds_the_model():
    model = keras.Sequential([Recorder(), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(rows("Python").repeat().batch(BATCH), epochs=2, steps_per_epoch=4, verbose=0)
    assert trained_on(model) == (list(range(COUNT)) * 2)[:32]


def test_class_weights_give_the_loss_that_keras_gives_for_arrays():
    labels, weights = np.arange(COUNT) % 3, {0: 5.0, 2: 0.5}
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(3, "softmax")])
    model.compile(keras.optimizers.SGD(0.0), "sparse_categorical_crossentropy")
    dataset = Dataset.from_tensor_slices((X, labels)).batch(11)
    ours = model.fit(dataset.as_keras(class_weight=weights), verbose=0)
    theirs = model.fit(X, labels, 11, class_weight=weights, verbose=0)
    assert ours.history["loss"] == pytest.approx(theirs.history["loss"], rel=1e-4)
    with pytest.raises(ValueError, match=r"as_keras\(class_weight="):
        model.fit(dataset, class_weight=weights)


def test_a_loaded_state_goes_on_from_there():
    saving, loader = (Dataset.range(12).global_shuffle().batch(4).as_keras() for _ in range(2))
    next(batches := saving.get_numpy_iterator())
    loader.load_state_dict(saving.state_dict())
    assert np.array_equal(list(loader.get_numpy_iterator()), list(batches))


def test_bfloat16_reaches_the_model():
    model = keras.Sequential([keras.Input((1,), dtype="bfloat16"), keras.layers.Identity()])
    thirds = Dataset.from_tensor_slices(X / 3).batch(BATCH).as_keras(dtype="bfloat16")
    expected = keras.ops.convert_to_numpy(
        keras.ops.cast(keras.ops.cast(X / 3, "bfloat16"), "float32")
    )
    assert np.array_equal(model.predict(thirds, verbose=0).astype(np.float32), expected)


def test_what_keras_cannot_take_is_named():
    with pytest.raises(Exception, match=r"element\[1\] is one value; call batch first"):
        new_model().fit(Dataset.from_tensor_slices((X, X[:, 0])), verbose=0)
    with pytest.raises(ValueError, match="cannot apply y to a pipeline"):
        new_model().fit(rows("known").batch(2), X)
    with pytest.raises(ValueError, match="cannot apply sample_weight to a pipeline"):
        new_model().evaluate(rows("known").batch(2).as_keras(), sample_weight=X)
    with pytest.raises(ValueError, match="no place for the mask"):
        rows("known").as_keras(remainder="pad")
    words = Dataset.from_tensor_slices({"word": ["b", "a"]}).batch(2)
    if BACKEND == "tensorflow":
        inputs = {"word": keras.Input((), dtype="string", name="word")}
        model = keras.Model(
            inputs, keras.layers.StringLookup(vocabulary=["a", "b"])(inputs["word"])
        )
        assert model.predict(words, verbose=0).tolist() == [2, 1]
    else:
        with pytest.raises(TypeError, match=r"cannot hold element\['word'\], which is strings"):
            new_model().predict(words, verbose=0)


def test_nothing_is_copied_on_the_way_to_the_backend(addresses):
    images = Dataset.range(4).map(lambda i: np.full(20_000, i, np.float32)).batch(2).as_keras()
    if BACKEND == "torch":
        tensors = map(keras.ops.convert_to_tensor, images.get_torch_dataloader())
        assert [tensor.data_ptr() for tensor in tensors] == addresses
    else:  # TensorFlow itself may copy what a generator gives it
        arrays = images.get_jax_iterator() if BACKEND == "jax" else images.get_numpy_iterator()
        assert [array.ctypes.data for array in arrays] == addresses


def test_a_loader_is_an_adapter_and_a_dataset_is_one_only_to_keras():
    from keras.src.trainers.data_adapters.data_adapter import DataAdapter

    dataset = rows("known").batch(2)
    new_model().evaluate(dataset, verbose=0)
    assert not isinstance(dataset, DataAdapter) and not hasattr(dataset, "num_batches")
    assert type(pickle.loads(pickle.dumps(dataset))) is Dataset
    copied = pickle.loads(pickle.dumps(Dataset.range(6).batch(2).as_keras()))
    assert DataAdapter in type(copied).__mro__ and copied.num_batches == 3
    needed = {name for name in vars(DataAdapter) if not name.startswith("_")}
    assert needed - set(dir(KerasLoader)) <= {"get_native_iterator"}  # which Keras never calls


def test_the_example_learns(data):
    assert run_example("train_keras.py", data / "classification/sign_digits", "--epochs", "6") > 40


def test_epochs_of_different_lengths_are_read_to_their_ends():
    lengths, steps = [2, 7, 4], []

    def batches():
        for _ in range(lengths[min(len(steps), 2)]):
            yield np.ones((2, 3), np.float32), np.ones((2, 1), np.float32)

    def count(*_):
        steps.append(int(model.optimizer.iterations.value))

    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    counting = keras.callbacks.LambdaCallback(on_epoch_end=count)
    model.fit(Dataset.from_generator(batches), epochs=3, verbose=0, callbacks=[counting])
    assert np.diff([0, *steps]).tolist() == lengths
