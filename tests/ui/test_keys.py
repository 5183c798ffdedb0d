"""Keys arrive in bursts, and users give them other meanings."""

from pkgutil import resolve_name

import pytest
from textual import events
from textual.screen import ModalScreen
from textual.widgets import Input

from oartui.settings.values import Settings
from oartui.ui.form.screen import FormScreen
from oartui.ui.kit.commands import COMMANDS, OF_THE_APP
from oartui.ui.kit.dialogs import Chooser
from oartui.ui.kit.palette import Palette
from tests.support.driving import driven
from tests.support.fake import Fake, job


class Stock(ModalScreen):
    def compose(self):
        yield Input()

    def on_input_submitted(self, event):
        self.dismiss(event.value)


async def test_a_stock_modal_screen_with_an_input_gets_its_part_of_a_burst_and_no_more():
    fake, answers = Fake(job(1, "pending"), job(2, "pending")), []
    async with driven(fake) as user:
        user.app.action_help = lambda: user.app.push_screen(Stock(), answers.append)

        await user.press("?", *"HDy", "backspace", "enter", "j", "?", *"R", "enter", "H")

        await user.until(lambda: fake.actions)
        assert (answers, fake.actions) == (["HD", "R"], [("hold", ["2"])])


async def test_a_burst_goes_in_order_through_a_filter_the_palette_a_dialog_and_the_form():
    fake = Fake(job(1, "pending"), job(2, "pending", name="HRDy"))
    async with driven(fake) as user:
        await user.press("/", *"HRDy", "enter", ":", *"DELETE them", "enter", "y", "N", *"Dy", "tab", "tab", *"H")

        await user.until(lambda: fake.actions)
        assert fake.actions == [("delete", ["2"])]
        assert user.app.screen.draft.chosen() == {"command": "Dy", "walltime": "H"}


async def test_enter_in_the_palette_does_nothing_if_nothing_matches():
    fake = Fake(job(1, "pending"))
    async with driven(fake) as user:
        await user.press(":", *"hold x", "enter", "H")

        assert (type(user.app.screen), fake.actions) == (Palette, [])


@pytest.mark.parametrize("way_out", ["escape", "ctrl+b"])
@pytest.mark.parametrize(("way_in", "kind"), [("N", FormScreen), (":", Palette), ("s", Chooser)])
async def test_with_another_key_for_back_both_it_and_escape_lead_out(way_in, kind, way_out):
    async with driven(Fake(job(1), settings=Settings(keys={"back": ("ctrl+b",)}))) as user:
        await user.press(way_in)
        assert type(user.app.screen) is kind

        await user.press(way_out)

        assert user.app.screen is user.jobs


async def test_with_a_letter_for_down_the_arrow_still_moves_in_the_palette_and_the_letter_is_text():
    async with driven(Fake(job(1), job(2), settings=Settings(keys={"down": ("n",)}))) as user:
        await user.press("n", ":", *"switch between", "down", "enter")
        await user.poll()

        assert (user.jobs.job.id, user.monitor.snapshot.user) == ("2", None)


@pytest.mark.parametrize("key", [",", "[", "é", "f5"])
async def test_any_key_can_be_given_to_an_action_that_has_none(key):
    async with driven(Fake(settings=Settings(keys={"theme": (key,)}))) as user:
        await user.press(key)

        assert user.app.theme == "light"


async def test_a_capital_acts_however_the_terminal_names_it():
    fake = Fake(job(1, "pending"))
    async with driven(fake) as user:
        user.app.post_message(events.Key("shift+h", "H"))

        await user.until(lambda: fake.actions == [("hold", ["1"])])


async def test_every_command_has_something_to_carry_it_out():
    async with driven(Fake(job(1))) as user:
        for node_access in ([], ["2"], ["1", "l"], ["?"]):
            await user.press(*node_access)
            screen = user.app.screen
            for command in (command for command in COMMANDS if screen.KIND in command.screens):
                if command.handler:
                    assert callable(resolve_name(f"oartui.ui.{command.handler}"))
                else:
                    name = f"action_{OF_THE_APP.get(command.id, command.id)}"
                    assert hasattr(screen, name) or hasattr(user.app, name), (screen, name)
