const TYPING_MILLISECONDS = 150;
const VISITS_LISTED = 30;
const part = (id) => document.getElementById(id);
const form = document.querySelector("form"), fields = form.elements;
const map = new PlaceMap(document.querySelector("canvas"), standAt);
let catalogue = null, pin = null, framedUser = null, latestTurn = 0, typing = null;

async function call(path, body) {
  const headers = fields.token.value ? { Authorization: `Bearer ${fields.token.value.trim()}` } : {};
  const response = await fetch(path, body ? { method: "POST", headers, body: JSON.stringify(body) } : { headers });
  const answer = await response.json();
  if (response.status === 401) {
    part("lock").hidden = false;
    throw new Error("Enter this server's token.");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function open() {
  const [facts, places, { users }] = await Promise.all([call("v1/model"), call("explorer/map"), call("explorer/history", {})]);
  const counts = ["places", "visits", "users"].map((name) => `${facts[name].toLocaleString("en")} ${name}`);
  part("facts").textContent = [...counts, facts.tokenizer].join(" · ");
  fields.user.value ||= users[0] ?? "";
  fields.time.value ||= facts.latest_visit?.slice(0, 16) ?? "";
  catalogue = { ...places, colour: "place", size: places.lat.length > 2000 ? 2 : 2.5 };
  map.frame(catalogue);
}

async function refresh() {
  const turn = ++latestTurn;
  try {
    if (!catalogue) await open();
    const request = {
      user: fields.user.value || null,
      time: fields.time.value || null,
      radius_km: fields.radius.value ? fields.radius.valueAsNumber : null,
      query: fields.query.value || null,
      new_only: fields.newOnly.checked,
      reasons: true,
      ...pin,
    };
    const [reply, history] = await Promise.all([call("v1/recommend", request), call("explorer/history", request)]);
    if (turn !== latestTurn) return;
    list(reply, history);
    draw(request, reply, history);
  } catch (error) {
    if (turn !== latestTurn) return;
    Object.assign(part("notes"), { textContent: error.message, className: "failed" });
    part("results").replaceChildren();
  }
}

const nameOf = (place) => place.name ?? place.place_id;

function item(...children) {
  const row = element("li", "");
  row.append(...children);
  return row;
}

function list(reply, history) {
  Object.assign(part("notes"), { textContent: reply.notes.join("\n"), className: "" });
  const results = reply.places.map((place, at) => {
    const name = element("span", "name", nameOf(place));
    name.append(" ", element("span", "aside", place.category ?? ""));
    const score = element("span", "aside", `${(100 * place.score).toPrecision(2)}%`);
    return item(element("span", "rank", at + 1), name, score, element("span", "aside reason", place.reason));
  });
  const visits = history.visits
    .slice(0, VISITS_LISTED)
    .map((visit) => item(element("span", "aside", visit.time.slice(0, 16).replace("T", " ")), element("span", "", nameOf(visit))));
  part("results").replaceChildren(...results);
  part("history").replaceChildren(...visits);
  part("history-title").textContent = history.total ? `History: ${history.total.toLocaleString("en")} visits` : "No history";
  part("users").replaceChildren(...history.users.map((user) => new Option(user, user)));
}

function layer(points, style) {
  return { lat: points.map((point) => point.lat), lon: points.map((point) => point.lon), ...style };
}

function draw(request, { places }, { visits }) {
  const here = pin ? [pin] : visits.slice(0, 1);
  const haunts = [...Map.groupBy(visits, (visit) => visit.place_id).values()];
  const sizes = haunts.map((own) => 3 + 2 * Math.sqrt(own.length));
  map.show([
    catalogue,
    layer(haunts.map((own) => own[0]), { colour: "visit", size: sizes, names: haunts.map((own) => nameOf(own[0])) }),
    layer(here, { colour: "ink", size: 14, hollow: true, ringKm: request.radius_km }),
    layer(places, { colour: "accent", size: 10, names: places.map(nameOf), marks: places.map((_, at) => at + 1) }),
  ]);
  // The view follows a new user, or results that are all out of sight. Otherwise it stays where it was put.
  const [xs, ys] = map.toPixels(layer(places)), { clientWidth, clientHeight } = map.canvas;
  const isInSight = xs.some((x, at) => x > 0 && x < clientWidth && ys[at] > 0 && ys[at] < clientHeight);
  if (request.user !== framedUser && visits.length) map.frame(layer([...here, ...places, ...visits.slice(0, VISITS_LISTED)]));
  else if (!isInSight && places.length) map.frame(layer([...here, ...places]));
  framedUser = request.user;
}

function standAt(spot) {
  pin = spot;
  part("hint").hidden = Boolean(spot);
  part("unpin").hidden = !spot;
  refresh();
}

part("unpin").onclick = () => standAt(null);
form.onsubmit = (event) => event.preventDefault();
form.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_MILLISECONDS);
};
refresh();
