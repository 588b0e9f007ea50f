"""`to_pyg`: the selected subgraph as a PyTorch Geometric object."""

from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from gpart_neo4j.operations.config.features import FeatureKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.core.context import Context
from gpart_neo4j.operations.core.estimates import require_memory
from gpart_neo4j.operations.core.execute import left_out_by
from gpart_neo4j.operations.core.operation import Operation
from gpart_neo4j.operations.core.results import LeftOut
from gpart_neo4j.operations.features import excluded, feature_request, task_spec
from gpart_neo4j.stores.reader import materialize
from gpart_neo4j.stores.request import Size

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

_HETERO_TEXT_DIMENSIONS = 128


class ToPygConfig(FeatureKeys):
    """Return the subgraph as PyG's Data, with its properties encoded as classify encodes them."""

    heterogeneous: bool = False
    """Return HeteroData, with a node type for each set of labels and an edge type for each type."""
    undirected: bool = False
    """Give each pair of neighbours one edge in each direction. Default: one per relationship."""
    text_dimensions: int | None = Field(default=None, ge=1)
    """The most columns for a property's words or categories. Default: 128 if heterogeneous."""
    random_seed: int = Field(default=42, ge=0)
    """The seed of the split."""


def to_pyg(context: Context, config: ToPygConfig) -> "Data | HeteroData":
    request = context.with_memory_budget(feature_request(config), footprints.exporting)
    with context.store.open(request) as snapshot:
        graph, identifiers = materialize(snapshot.reader), snapshot.reader.identifiers()

    from gpart_neo4j.learning.pyg_export import export

    graph, task, reasons = export.screened(graph, task_spec(config, config.random_seed))
    default = _HETERO_TEXT_DIMENSIONS if config.heterogeneous else None
    text_dimensions = config.text_dimensions or default
    dense_values = export.dense_values(graph, task, config.heterogeneous, text_dimensions)
    size = Size(graph.num_nodes, graph.num_relationships)
    require_memory(size, partial(footprints.exporting, dense_values=dense_values))
    convert = export.to_hetero_data if config.heterogeneous else export.to_data
    data = convert(graph, task, identifiers, config.undirected, text_dimensions)
    data.left_out[:0] = [
        *left_out_by(snapshot, request, graph.num_relationships),
        *(LeftOut(name=name, reason=reason) for name, reason in [*excluded(config), *reasons]),
    ]
    return data


TO_PYG = Operation("to-pyg", ToPygConfig, to_pyg)
