"""Large tables, Parquet in and Parquet out: part by part in this process, or on a Ray cluster.

embed("model", "places/", "vectors/", on=Cluster("auto"))
encode("model", "vectors/", "ids/", on=Cluster("auto"))
recommend("model", "requests/", "replies/", on=Cluster("auto", workers=40))
"""

from wherenext.cluster.engine import Cluster
from wherenext.cluster.places import embed, encode
from wherenext.cluster.requests import recommend

__all__ = ["Cluster", "embed", "encode", "recommend"]
