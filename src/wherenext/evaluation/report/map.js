// A map of points on a canvas, without tiles, so that it works offline and tells no one where you look.
//
// A layer is { lat, lon, size } with a `colour` (a variable of the style sheet) or `groups` (a number for each point).
// It may add `names` (shown on hover), `marks` (written on the points), `spokes` (a line's other end for each point),
// `hollow`, or `ringKm` (a circle around each point).

const KM_PER_DEGREE = 111.195;
const NARROWEST_KM = 0.4;
const wrapped = (degrees) => ((degrees % 360) + 540) % 360 - 180;
// The golden angle keeps neighbouring numbers far apart in hue.
const groupColour = (group) => `hsl(${(group * 137.508 + 210) % 360} 68% ${[48, 60, 38][group % 3]}%)`;

function element(name, className, text = "") {
  return Object.assign(document.createElement(name), { className, textContent: text });
}

class PlaceMap {
  layers = [];
  view = { lat: 0, lon: 0, pixelsPerKm: 1 };

  constructor(canvas, onClick) {
    this.canvas = canvas;
    this.tip = element("div", "tip");
    const zoom = element("div", "zoom");
    for (const [sign, label, factor] of [["+", "Zoom in", 2], ["−", "Zoom out", 0.5]]) {
      const button = Object.assign(element("button", "", sign), { type: "button", ariaLabel: label });
      button.onclick = () => this.zoom(factor, canvas.clientWidth / 2, canvas.clientHeight / 2);
      zoom.append(button);
    }
    canvas.after(zoom, this.tip);
    this.listen(onClick);
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  listen(onClick) {
    const canvas = this.canvas;
    let drag = null;
    canvas.tabIndex = 0;
    canvas.onpointerdown = (event) => {
      drag = { x: event.offsetX, y: event.offsetY, held: this.toDegrees(event.offsetX, event.offsetY), moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
      if (!drag) return this.hover(x, y);
      drag.moved ||= Math.hypot(x - drag.x, y - drag.y) > 4;
      if (drag.moved) this.hold(drag.held, x, y);
    };
    canvas.onpointerup = () => {
      if (drag && !drag.moved) onClick?.(drag.held);
      drag = null;
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onpointerleave = () => (this.tip.textContent = "");
    canvas.onwheel = (event) => {
      // In a long page the wheel scrolls, until the map has been clicked.
      if (!onClick && document.activeElement !== canvas) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
    };
  }

  show(layers) {
    this.layers = layers;
    this.redraw();
  }

  /** Fit the view to these points. Of very many, the outermost are left out. */
  frame({ lat, lon }) {
    if (!lat.length) return;
    const span = (values) => {
      const sorted = Float64Array.from(values).sort(), cut = Math.floor(sorted.length / 500);
      return [sorted[cut], sorted.at(-1 - cut)];
    };
    const [south, north] = span(lat), [west, east] = span(lon.map((degrees) => wrapped(degrees - lon[0])));
    this.view = { lat: (south + north) / 2, lon: lon[0] + (west + east) / 2, pixelsPerKm: 1 };
    const [perLon, perLat] = this.pixelsPerDegree();
    const widthKm = Math.max((east - west) * perLon, NARROWEST_KM), heightKm = Math.max((north - south) * perLat, NARROWEST_KM);
    this.view.pixelsPerKm = 0.85 * Math.min(this.canvas.clientWidth / widthKm, this.canvas.clientHeight / heightKm);
    this.redraw();
  }

  pixelsPerDegree() {
    const perLat = KM_PER_DEGREE * this.view.pixelsPerKm;
    return [perLat * Math.cos((this.view.lat * Math.PI) / 180), perLat];
  }

  toPixels({ lat, lon }) {
    const [perLon, perLat] = this.pixelsPerDegree(), x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2;
    return [
      lon.map((degrees) => x + wrapped(degrees - this.view.lon) * perLon),
      lat.map((degrees) => y - (degrees - this.view.lat) * perLat),
    ];
  }

  toDegrees(x, y) {
    const [perLon, perLat] = this.pixelsPerDegree();
    return {
      lat: this.view.lat - (y - this.canvas.clientHeight / 2) / perLat,
      lon: wrapped(this.view.lon + (x - this.canvas.clientWidth / 2) / perLon),
    };
  }

  /** Move the view so that a spot lies under a pixel. */
  hold(spot, x, y) {
    this.view.lat = Math.max(-89, Math.min(89, this.view.lat + spot.lat - this.toDegrees(x, y).lat));
    this.view.lon += wrapped(spot.lon - this.toDegrees(x, y).lon);
    this.redraw();
  }

  zoom(factor, x, y) {
    const spot = this.toDegrees(x, y);
    this.view.pixelsPerKm = Math.max(0.005, Math.min(20000, this.view.pixelsPerKm * factor));
    this.hold(spot, x, y);
  }

  hover(x, y) {
    let nearest = 12, name = "";
    for (const layer of this.layers.filter((each) => each.names)) {
      const [xs, ys] = this.toPixels(layer);
      xs.forEach((own, at) => {
        const apart = Math.hypot(own - x, ys[at] - y);
        if (apart <= nearest) [nearest, name] = [apart, layer.names[at]];
      });
    }
    this.tip.textContent = name;
  }

  redraw() {
    cancelAnimationFrame(this.pending);
    this.pending = requestAnimationFrame(() => {
      const { canvas } = this, pen = canvas.getContext("2d"), style = getComputedStyle(canvas);
      const colour = (name) => style.getPropertyValue(`--${name}`);
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      pen.scale(devicePixelRatio, devicePixelRatio);
      Object.assign(pen, { font: `600 11px ${style.fontFamily}`, textAlign: "center", textBaseline: "middle" });
      for (const layer of this.layers) this.drawLayer(pen, layer, colour);
      this.drawScale(pen, colour("faint"));
    });
  }

  drawLayer(pen, layer, colour) {
    const [xs, ys] = this.toPixels(layer), ends = layer.spokes && this.toPixels(layer.spokes);
    const own = layer.colour && colour(layer.colour), paper = colour("paper"), isCrowded = xs.length > 5000;
    let group = null;
    pen.fillStyle = pen.strokeStyle = own;
    // Backwards, so that the best result lies on top.
    for (let at = xs.length - 1; at >= 0; at--) {
      const x = xs[at], y = ys[at], size = layer.size[at] ?? layer.size;
      if (layer.groups && layer.groups[at] !== group) pen.fillStyle = pen.strokeStyle = groupColour((group = layer.groups[at]));
      if (isCrowded) {
        pen.fillRect(x - size / 2, y - size / 2, size, size);
        continue;
      }
      pen.beginPath();
      if (ends) {
        pen.moveTo(x, y);
        pen.lineTo(ends[0][at], ends[1][at]);
      }
      if (layer.ringKm) pen.arc(x, y, layer.ringKm * this.view.pixelsPerKm, 0, 2 * Math.PI);
      pen.lineWidth = 1;
      pen.stroke();
      pen.beginPath();
      pen.arc(x, y, size, 0, 2 * Math.PI);
      pen.lineWidth = 2;
      layer.hollow ? pen.stroke() : pen.fill();
      if (layer.marks) {
        pen.fillStyle = pen.strokeStyle = paper;
        pen.lineWidth = 1;
        pen.stroke();
        pen.fillText(layer.marks[at], x, y + 0.5);
        pen.fillStyle = pen.strokeStyle = own;
      }
    }
  }

  drawScale(pen, colour) {
    const most = 110 / this.view.pixelsPerKm, power = 10 ** Math.floor(Math.log10(most));
    const km = power * [5, 2, 1].find((step) => step * power <= most), width = km * this.view.pixelsPerKm;
    const y = this.canvas.clientHeight - 12;
    pen.fillStyle = colour;
    pen.fillRect(12, y, width, 2);
    pen.fillText(km < 1 ? `${Math.round(km * 1000)} m` : `${km} km`, 12 + width / 2, y - 8);
  }
}
