"""`to_pyg`: the selected subgraph as a PyTorch Geometric object."""

from functools import partial
from typing import TYPE_CHECKING

from pydantic import Field

from gpart_neo4j import columns, features
from gpart_neo4j.graph import Graph
from gpart_neo4j.operations import footprints
from gpart_neo4j.operations.base import Context, Operation
from gpart_neo4j.operations.estimates import require_room
from gpart_neo4j.operations.feature_keys import FeatureKeys
from gpart_neo4j.stores.base import Size

if TYPE_CHECKING:
    from torch_geometric.data import Data, HeteroData

    from gpart_neo4j.classification.task import Task


class ToPygConfig(FeatureKeys):
    """Return the subgraph as PyG's Data, with its properties encoded as classify encodes them."""

    heterogeneous: bool = False
    """Return HeteroData, with a node type for each set of labels and an edge type for each type."""
    undirected: bool = False
    """Give each pair of neighbours one edge in each direction. Default: one per relationship."""
    random_seed: int = Field(default=42, ge=0)
    """The seed of the split."""


def to_pyg(context: Context, config: ToPygConfig) -> "Data | HeteroData":
    with context.store.open(
        context.limited(config.feature_request(), footprints.exporting)
    ) as snapshot:
        graph, identifiers = snapshot.graph, snapshot.identifiers(context_too=True)

    from gpart_neo4j.classification import pyg

    task, size = config.task(config.random_seed), Size(graph.num_nodes, graph.num_relationships)
    dense_values = _dense_values(graph, task, config.heterogeneous)
    require_room(size, partial(footprints.exporting, dense_values=dense_values))
    convert = pyg.to_hetero_data if config.heterogeneous else pyg.to_data
    return convert(graph, task, identifiers, config.undirected)


def _dense_values(graph: Graph, task: "Task", by_type: bool) -> int:
    """The values in `x` for words and categories, each of which becomes a dense column."""
    from gpart_neo4j.classification.encoding.inference import encoders_for

    total = 0
    for name in task.feature_names(graph, task.split(graph)):
        column = graph.properties[name]
        if not features.is_matrix(column):
            # A node type has no columns for a property that it lacks.
            rows = int(columns.present(column).sum()) if by_type else graph.num_nodes
            encoders = encoders_for(column, task.text_model)
            total += rows * sum(len(getattr(encoder, "vocabulary", ())) for encoder in encoders)
    return total


TO_PYG = Operation("to-pyg", ToPygConfig, to_pyg)
