"""An input pipeline: keep the even numbers, square them, and read them in batches."""

import opwright as ow
from opwright_data import Dataset
from opwright_tf import Ops


def main() -> None:
    numbers = Dataset.range(Ops(ow.Eager()), 10)
    evens = numbers.filter(lambda ops, n: n % 2 == 0)
    for (squares,) in evens.map(lambda ops, n: ops.math.square(n)).batch(3):
        print(squares.numpy().tolist())


if __name__ == "__main__":
    main()
