from contextlib import closing
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.template.defaultfilters import pluralize

from approvals.audit import Verification
from approvals.audit.digests import Digest


class Command(BaseCommand):
    help = "Verify the audit log, and print a digest of it to keep elsewhere."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["verify"])
        parser.add_argument(
            "--digest",
            action="append",
            default=[],
            help="One that an earlier run printed, and that the log must still match. May repeat.",
        )

    def handle(self, *args: Any, digest: list[str], **options: Any) -> None:
        verification = Verification([Digest.parse(text) for text in digest])
        count = 0
        with closing(verification.findings()) as findings:
            for finding in findings:
                self.stdout.write(finding)
                count += 1
        if count:
            raise CommandError(f"The audit log is not intact: {count:,} finding{pluralize(count)}.")
        events, threads = verification.digest.events, verification.threads
        self.stdout.write(
            f"The audit log is intact: {events:,} event{pluralize(events)}, "
            f"{threads:,} thread{pluralize(threads)}."
        )
        self.stdout.write(f"Digest: {verification.digest}")
