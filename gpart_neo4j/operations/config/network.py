"""The key through which Python users train and apply a network of their own."""

from typing import Any

from pydantic import field_validator

from gpart_neo4j.errors import UsageError
from gpart_neo4j.nn.hyperparameters import NetworkFactory
from gpart_neo4j.operations.config.base import Config, PythonOnly


class NetworkKeys(Config):
    network: PythonOnly[NetworkFactory | None] = None
    """Makes your own PyG model: a function or class that takes in_channels and out_channels, and
    returns an untrained torch module with forward(x, edge_index, ...). Its code is not saved, so
    predict and sync need it again."""

    @field_validator("network")
    @classmethod
    def _is_a_factory(cls, network: Any) -> Any:
        if hasattr(network, "state_dict") and not isinstance(network, type):
            raise UsageError(
                "`network` must make a model, and not be one, since only gpart knows how many "
                "inputs there are. Pass lambda in_channels, out_channels: YourModel(...)."
            )
        return network
