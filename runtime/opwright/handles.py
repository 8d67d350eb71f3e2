"""The kinds of TensorFlow's handles, as in `Operand[Resource, handles.Table]`.

The classes are only for annotations. The kinds that a project's own ApiDefs add are in
the module `handles` of its generated package.
"""

from typing import final

from opwright._schema._dtypes import Resource, Variant

__all__ = [
    "Accumulator",
    "Communicator",
    "CompositeTensor",
    "CompressedElement",
    "Dataset",
    "DeduplicationData",
    "Deleter",
    "IterationCounter",
    "Iterator",
    "IteratorState",
    "MemoryCache",
    "MultiDeviceIterator",
    "Mutex",
    "MutexLock",
    "Optional",
    "PrelinearizedBuffer",
    "QuantileStream",
    "Queue",
    "RaggedTensor",
    "Reader",
    "RpcClient",
    "RpcFuture",
    "RpcServer",
    "SeedGenerator",
    "SessionTensor",
    "SparseMatrix",
    "Stack",
    "StatsAggregator",
    "SummaryWriter",
    "Table",
    "TensorArray",
    "TensorList",
    "TensorMap",
    "ThreadPool",
    "TreeEnsemble",
    "Variable",
    "WrappedDataset",
]


@final
class Accumulator:
    """Sums gradients until enough have come."""

    _dtype = Resource


@final
class Communicator:
    """A device's membership of a group, for collective ops."""

    _dtype = Resource


@final
class CompositeTensor:
    """The components of an extension type, packed into one tensor."""

    _dtype = Variant


@final
class CompressedElement:
    """A dataset's element, compressed."""

    _dtype = Variant


@final
class Dataset:
    """A recipe for a sequence of elements."""

    _dtype = Variant


@final
class DeduplicationData:
    """The tuple that a TPU's embedding lookups share with their gradients."""

    _dtype = Variant


@final
class Deleter:
    """A token that frees a resource when its last copy goes."""

    _dtype = Variant


@final
class IterationCounter:
    """Counts the passes over a dataset of the data service."""

    _dtype = Resource


@final
class Iterator:
    """A position in a dataset."""

    _dtype = Resource


@final
class IteratorState:
    """An iterator's position, serialized."""

    _dtype = Variant


@final
class MemoryCache:
    """The elements that a caching dataset has kept."""

    _dtype = Resource


@final
class MultiDeviceIterator:
    """A position in a dataset that feeds several devices."""

    _dtype = Resource


@final
class Mutex:
    """Lets one op at a time into a critical section."""

    _dtype = Resource


@final
class MutexLock:
    """The hold on a mutex."""

    _dtype = Variant


@final
class Optional:
    """An element, or nothing."""

    _dtype = Variant


@final
class PrelinearizedBuffer:
    """Tensors in the layout of a TPU's infeed."""

    _dtype = Variant


@final
class QuantileStream:
    """Sketches of the quantiles of features, for boosted trees."""

    _dtype = Resource


@final
class Queue:
    """Holds tuples of tensors from one step to another."""

    _dtype = Resource


@final
class RaggedTensor:
    """A ragged tensor, or each of its rows, packed into variants."""

    _dtype = Variant


@final
class Reader:
    """Reads records from the files that a queue names."""

    _dtype = Resource


@final
class RpcClient:
    """A connection to an RPC server."""

    _dtype = Resource


@final
class RpcFuture:
    """The coming answer to a remote call."""

    _dtype = Resource


@final
class RpcServer:
    """Answers remote calls with functions."""

    _dtype = Resource


@final
class SeedGenerator:
    """Gives a random dataset the seeds for each pass."""

    _dtype = Resource


@final
class SessionTensor:
    """A tensor that a session keeps between runs."""

    _dtype = Resource


@final
class SparseMatrix:
    """A matrix in CSR form, or a batch of them."""

    _dtype = Variant


@final
class Stack:
    """A stack of tensors that lasts for one step."""

    _dtype = Resource


@final
class StatsAggregator:
    """Collects the statistics of a pipeline."""

    _dtype = Resource


@final
class SummaryWriter:
    """Writes the logs that TensorBoard shows."""

    _dtype = Resource


@final
class Table:
    """A lookup table from keys to values."""

    _dtype = Resource


@final
class TensorArray:
    """An array of tensors that ops change in place."""

    _dtype = Resource


@final
class TensorList:
    """A list of tensors. An op that changes it gives a new list."""

    _dtype = Variant


@final
class TensorMap:
    """A map from tensors to tensors. An op that changes it gives a new map."""

    _dtype = Variant


@final
class ThreadPool:
    """Threads that pipelines can share."""

    _dtype = Resource


@final
class TreeEnsemble:
    """A model of boosted trees."""

    _dtype = Resource


@final
class Variable:
    """A tensor that ops change in place."""

    _dtype = Resource


@final
class WrappedDataset:
    """A dataset, boxed so that it can be copied between devices."""

    _dtype = Variant
