from browser import MARKUP, large_and_unruly, opened, painted
from playwright.sync_api import expect

TOKEN = "a-token-for-the-tests"


def test_the_explorer_shows_what_the_model_replies(client, model):
    user, time = model.visits.users[4], "2025-05-20T19:00"
    with opened(f"{client.base_url}/") as page:
        reasons = page.locator("#results .reason")
        expect(reasons).to_have_count(10)
        for label, text in (("User", user), ("Local time", time), ("Radius", "1.5"), ("Query", "ramen")):
            page.locator("form").get_by_label(label).fill(text)
        reply = model.recommend(user, time=time, radius_km=1.5, query="ramen", reasons=True)
        expect(reasons).to_have_text([place.reason for place in reply.places])
        history = client.post("/explorer/history", json={"user": user, "time": time}).json()
        assert max(visit["time"] for visit in history["visits"]) <= time
        expect(page.locator("#history li").first).to_contain_text(history["visits"][0]["name"])

        with page.expect_request("**/v1/recommend") as sent:
            page.locator("canvas").click()
        request = sent.value.post_data_json
        assert abs(request["lat"] - 38.5) < 0.05
        expect(reasons).to_have_text([place.reason for place in model.recommend(**request).places])

        page.get_by_label("Radius").fill("-1")
        expect(page.locator("#notes")).to_contain_text('"radius_km"')


def test_behind_a_token_and_with_100_000_places_every_name_stays_text(serve, model, tmp_path):
    large_and_unruly(model).save(tmp_path / "large")
    with opened(f"{serve(tmp_path / 'large', TOKEN).base_url}/") as page:
        expect(page.locator("#notes")).to_have_text("Enter this server's token.")
        page.get_by_label("Token").fill(TOKEN)
        expect(page.locator("#facts")).to_contain_text("100,000 places")
        for names in ("#results .name", "#history li", "#users option"):
            expect(page.locator(names).first).to_contain_text(MARKUP)
        assert painted(page.locator("canvas")) > 50_000
        page.locator("form").get_by_label("User").fill(f"{MARKUP}!")
        expect(page.locator("#notes")).to_contain_text(f'Unknown user "{MARKUP}!"')
