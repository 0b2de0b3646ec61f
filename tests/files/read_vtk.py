"""Prints as JSON what VTK finds in a series."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree

from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLImageDataReader

series = Path(sys.argv[1])
frames = []
for entry in ElementTree.parse(series).iter("DataSet"):
    reader = vtkXMLImageDataReader(file_name=str(series.with_name(entry.attrib["file"])))
    reader.Update()
    image = reader.GetOutput()
    points = image.GetPointData()
    arrays = map(points.GetArray, range(points.GetNumberOfArrays()))
    frames.append(
        {
            "time": float(entry.attrib["timestep"]),
            "shape": image.GetDimensions(),
            "origin": image.GetOrigin(),
            "spacing": image.GetSpacing(),
            **{array.GetName(): vtk_to_numpy(array).tolist() for array in arrays},
        }
    )
print(json.dumps(frames))
