"""`wherenext demo`"""

from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.show import show_reply
from wherenext.progress import log

FOLDER = Path("wherenext-demo")
LATER_SHARE = 0.1
QUERY = "ramen"
SIMULATED = "This city is simulated: its places, people and figures are invented."


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the tables, model and report.")] = FOLDER,
) -> None:
    """Fit, recommend, search, evaluate and report in a simulated city. Nothing is downloaded."""
    from wherenext.data.simulate import simulate
    from wherenext.data.write import write_csv
    from wherenext.evaluation.evaluate import evaluate_cases, read_later
    from wherenext.evaluation.report.of_model import write_report
    from wherenext.recommender.fitting import fit
    from wherenext.recommender.folder import check_target

    places, visits, later = (out / f"simulated-{name}.csv" for name in ("places", "visits", "later-visits"))
    # The names are the demo's own, so that it never replaces the user's model or report.
    folder, report = out / "simulated-model", out / "simulated-report.html"
    check_target(folder)
    log.info(SIMULATED)
    city = simulate(searches=0.1)
    cut = round(len(city.visits) * (1 - LATER_SHARE))
    for table, path in ((city.places, places), (city.visits[:cut], visits), (city.visits[cut:], later)):
        write_csv(table, path)
    model = fit(places, visits, out=folder)

    user, time = (city.visits[column][cut].as_py() for column in ("user_id", "time"))
    print(f"\n$ wherenext recommend {folder} --user {user} --time {time.isoformat()} -k 5 --reasons")
    show_reply(model.recommend(user, time=time, k=5, reasons=True))
    lat, lon = (round(city.places[axis][0].as_py(), 3) for axis in ("lat", "lon"))
    print(f"\n$ wherenext recommend {folder} --query {QUERY} --near {lat},{lon} --time {time.isoformat()} -k 5")
    show_reply(model.recommend(query=QUERY, near=(lat, lon), time=time, k=5))
    print(f"\n$ wherenext evaluate {folder} {later}")
    cases = read_later(model, later)
    print(evaluation := evaluate_cases(model, cases))

    log.info("\nFitting once more with IDs that have no geography, for the report to compare.")
    models = {"With geography (geo-first)": model, "Without (rq-cosine)": fit(places, visits, tokenizer="rq-cosine")}
    write_report(report, SIMULATED, evaluation, models, cases)
    print(f"\nThe report, with maps: {report.resolve().as_uri()}")
    print(f"To explore the model in a browser: wherenext serve {folder}")
