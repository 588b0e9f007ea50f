"""What a read query can reach, worked out from Neo4j's own plan for it."""

from gpart_neo4j.stores.neo4j.reach.explain import reach_of
from gpart_neo4j.stores.neo4j.reach.footprints import Footprint, footprints
from gpart_neo4j.stores.neo4j.reach.steps import Hop, Reach, Start

__all__ = ["Footprint", "Hop", "Reach", "Start", "footprints", "reach_of"]
