"""The reproduce commands."""

import typer

commands = typer.Typer()
