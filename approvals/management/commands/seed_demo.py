import logging
from typing import Any

from django.core.management import BaseCommand

from approvals import demo


class Command(BaseCommand):
    help = "Fill the demo with sample data, and print who can sign in."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        logging.disable(logging.ERROR)  # One sample run fails on purpose.
        passwords = demo.seed()
        self.stdout.write(f"\n  {'Sign in as':<12}{'Password':<15}who")
        for name, (_, _, purpose) in demo.PEOPLE.items():
            self.stdout.write(f"  {name:<12}{passwords[name]:<15}{purpose}")
        self.stdout.write("\n")
