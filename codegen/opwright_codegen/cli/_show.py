"""`opwright show`."""

import click

from opwright_codegen.reference import (
    catalog,
    describe,
    describe_recipe,
    find,
    named,
    recipe_named,
)


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Print an op's import line, signature and docstring.

    NAME is a graph op (TopKV2), a method (nn.top_k), a class (nn.TopK) or another
    library's function (tf.math.top_k, np.tril). For what is no single op (gelu), it
    prints a recipe.
    """
    ops = catalog()
    recipe = recipe_named(name)
    if recipe and not named(ops, name):
        click.echo(describe_recipe(recipe))
        return
    listing, *others = find(ops, name)
    click.echo(describe(listing, others))
