"""The names that columns usually go by."""

import re
import unicodedata
from collections.abc import Iterable

from wherenext.config.reading import Field

# Spelled as `key` leaves them. Each "|" starts a group of vaguer names, tried only if no column has an earlier one.
Names = dict[Field, str]

PLACE_ID = (
    "placeid poiid venueid businessid locationid locid spotid storeid shopid merchantid restaurantid fsqplaceid fsqid"
)
LAT, LON = "lat latitude", "lon lng long longitude"

PLACE_NAMES: Names = {
    "place_id": f"{PLACE_ID} | id | itemid osmid poi venue place",
    "lat": f"placelat venuelat poilat storelat placelatitude venuelatitude | {LAT} | y",
    "lon": "placelon placelng venuelon venuelng poilon poilng storelon storelng placelongitude venuelongitude "
    f"| {LON} | x",
    "geometry": "geometry geom wkt thegeom wkbgeometry",
    "name": "placename poiname venuename businessname storename shopname restaurantname "
    "| name | names namesprimary | title",
    "category": "category categoryname venuecategory venuecategoryname placecategory poicategory poicategoryname "
    "poicatname spotcategories fsqcategorylabels | taxonomy | categories categoriesprimary "
    "| basiccategory | cuisine | amenity | poicategoryid",
    "address": "address | fulladdress formattedaddress | streetaddress | addresses",
    "city": "city | locality town | addresses",
    "description": "description",
    "brand": "brand | chain",
    "price": "price pricerange pricelevel",
    "rating": "rating stars avgrating averagerating",
    "opening_hours": "openinghours openhours businesshours hours",
    "delivery_km": "deliverykm deliveryradiuskm deliveryrangekm",
    "closed": "closed isclosed permanentlyclosed | operatingstatus businessstatus | dateclosed closedat | isopen",
}
VISIT_NAMES: Names = {
    "place_id": f"{PLACE_ID} | itemid poi venue place",
    "user_id": "userid user uid customerid | memberid visitorid customer",
    "time": "time timestamp datetime ts utctime timeutc utctimestamp timestamputc checkintime visittime visitedat "
    "eventtime ordertime orderedat unixtime | localtime createdat | date visitdate orderdate",
    "query": "query searchquery querytext searchterm | keyword",
    "lat": f"userlat userlatitude | {LAT}",
    "lon": f"userlon userlng userlongitude | {LON}",
    "weight": "weight",
    "search_id": "searchid queryid",
}


def key(name: str) -> str:
    """Return a column's name without case, spaces, punctuation, a unit, or the number that marks a repeated name."""
    return re.sub(
        r"\.\d+$|\((deg|degrees|wgs ?84|s|ms|local)\)|[\W_]", "", unicodedata.normalize("NFKC", name).casefold()
    )


def candidates(usual: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that have a name from the first group that any of them has."""
    keys = {column: key(column) for column in columns}
    groups = ([column for column in keys if keys[column] in group.split()] for group in usual.split("|"))
    return next(filter(None, groups), [])


KNOWN = frozenset(" ".join([*PLACE_NAMES.values(), *VISIT_NAMES.values()]).replace("|", "").split())
