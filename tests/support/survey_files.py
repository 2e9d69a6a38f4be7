"""One small grid, written in each format by that format's own library."""

import h5py
import netCDF4
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.transform import Affine

from support.survey import EAST, NORTH, UTM, tilted

CELL = 2.0
X, Y = (np.arange(12) + 0.5) * CELL, (np.arange(8) + 0.5) * CELL
Z = tilted(*np.meshgrid(X, Y)).astype(np.float32)
"""With its rows from the south."""
NORTH_UP = Affine(CELL, 0, EAST, 0, -CELL, NORTH + 8 * CELL)


def geotiff(path, z=Z[::-1], transform=NORTH_UP, crs=UTM, driver="GTiff", edit=None, **keys):
    bands = z.reshape(-1, *z.shape[-2:])
    shape = {"count": len(bands), "height": z.shape[-2], "width": z.shape[-1], "dtype": z.dtype}
    with rasterio.open(path, "w", driver=driver, crs=crs, transform=transform, **shape, **keys) as raster:
        raster.write(bands)
        for name, value in (edit or {}).items():
            setattr(raster, name, value)
    return path


def converted(path, driver, **keys):
    rasterio.shutil.copy(geotiff(path.with_name("original.tif"), **keys), path, driver=driver)
    return path


def netcdf(path, axes, variables, format="NETCDF4"):
    """`axes` maps a name to its values, and `variables` a name to its dimensions, values and attributes."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", (name,))[:] = values
        for name, (dimensions, values, attributes) in variables.items():
            variable = file.createVariable(name, values.dtype, dimensions)
            variable[:] = values
            variable.setncatts(attributes)
    return path


def refined_bag(path):
    """Coarse cells of 8 m, 3 east by 2 north. One has no refinement, and one node has no data."""
    converted(path, "BAG", z=np.full((2, 3), -1, np.float32), transform=Affine(8, 0, EAST, 0, -8, NORTH + 16))
    kinds = [(name, "u4") for name in ("index", "dimensions_x", "dimensions_y")]
    kinds += [(f"{name}_{axis}", "f4") for name in ("resolution", "sw_corner") for axis in "xy"]
    cells, depths = np.zeros((2, 3), kinds), []
    for (row, column), (across, up) in zip(
        np.ndindex(2, 3), [(8, 8), (4, 2), (2, 2), (8, 4), (0, 0), (4, 4)], strict=True
    ):
        cells[row, column] = (0xFFFFFFFF, 0, 0, -1, -1, -1, -1)
        if across:
            cells[row, column] = (len(depths), across, up, 8 / across, 8 / up, 4 / across, 4 / up)
            x, y = np.meshgrid(
                8 * (column + (np.arange(across) + 0.5) / across), 8 * (row + (np.arange(up) + 0.5) / up)
            )
            depths += tilted(x, y).ravel().tolist()
    nodes = np.zeros((1, len(depths)), [("depth", "f4"), ("depth_uncrt", "f4")])
    nodes["depth"] = depths
    nodes["depth"][0, 20] = 1e6
    with h5py.File(path, "a") as file:
        file["BAG_root/varres_metadata"], file["BAG_root/varres_refinements"] = cells, nodes
        for axis in "xy":
            for end, value in (("min", 1.0), ("max", 4.0)):
                file["BAG_root/varres_metadata"].attrs[f"{end}_resolution_{axis}"] = np.float32(value)
    return path
