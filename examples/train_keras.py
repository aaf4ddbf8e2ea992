"""Trains a small CNN on any Keras backend: `python examples/train_keras.py FOLDER`."""

import keras
from keras import layers
from photo_splits import SIZE, argument_parser, splits

import pipeline


def main():
    arguments = argument_parser(__doc__).parse_args()
    pipeline.random.set_seed(0)
    keras.utils.set_random_seed(0)
    train, test = splits(arguments.folder)

    model = keras.Sequential([keras.Input((*SIZE, 3))])
    for channels in (16, 32, 64):
        model.add(layers.Conv2D(channels, 3, strides=2, padding="same", use_bias=False))
        model.add(layers.BatchNormalization(momentum=0.8))
        model.add(layers.ReLU())
    model.add(layers.Flatten())
    model.add(layers.Dense(len(train.class_names), "softmax"))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])

    model.fit(train.batch(32), validation_data=test.batch(100), epochs=arguments.epochs, verbose=2)
    print(f"held-out accuracy {model.evaluate(test.batch(100), verbose=0)[1]:.0%}")


if __name__ == "__main__":
    main()
