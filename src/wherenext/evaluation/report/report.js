for (const canvas of document.querySelectorAll("canvas[data-layers]")) {
  const map = new PlaceMap(canvas);
  map.show(JSON.parse(canvas.dataset.layers));
  map.frame(JSON.parse(canvas.dataset.frame) ?? map.layers[0]);
}
