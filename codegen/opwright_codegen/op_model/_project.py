"""From a project's settings to its model."""

from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.op_model._implementations import with_implementations
from opwright_codegen.op_model._libraries import with_libraries, with_loader
from opwright_codegen.op_model._op import Package
from opwright_codegen.op_model._resolve import resolve, select
from opwright_codegen.op_model.tensorflow import with_function_names
from opwright_codegen.registry import Registry, registry_of


def package_of(settings: Settings, registry: Registry | None = None) -> Package:
    """The ops that `opwright generate` wraps with these settings.

    Args:
        registry: The project's, if it has been read already.
    """
    registry = with_libraries(registry or registry_of(settings), settings.library)
    package = with_loader(resolve(registry, settings.target), settings.loader)
    package = select(package, settings.only, settings.exclude)
    if settings.target == TENSORFLOW_TARGET:
        package = with_function_names(package)
    return with_implementations(package, settings)
