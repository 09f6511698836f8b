"""What a reader does on every page."""

from playwright.sync_api import expect

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script><u>&amp;'


def sign_in(page, caller, path=None):
    page.goto(f"/#/{path}" if path else "/")
    page.get_by_label("Token").fill(caller.token)
    page.keyboard.press("Enter")
    expect(button(page, "Sign out")).to_be_visible()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def arrive(page, title):
    expect(page).to_have_title(f"{title} · Ebbtide")
