import pytest
from langgraph.checkpoint.postgres import PostgresSaver

from tests.plumbing.helpers import refusal
from tests.support.processes import PATIENCE


@pytest.fixture
def empty(cluster):
    return cluster.new_database(migrated=False)


def schemas_with(site, table):
    rows = site.sql("SELECT schemaname FROM pg_tables WHERE tablename = %s ORDER BY 1", [table])
    return [schema for (schema,) in rows]


def set_up_as_the_users_do(url):
    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()


def test_several_can_migrate_at_once_beside_another_django_site(make_site, empty):
    site = make_site(database_url=empty)
    site.sql("""
        CREATE TABLE public.django_migrations (id serial, app text, name text, applied timestamptz);
        INSERT INTO public.django_migrations (app, name, applied)
        VALUES ('contenttypes', '0001_initial', now()), ('sessions', '0001_initial', now());
        CREATE TABLE public.django_session (theirs text);
    """)

    processes = [site.spawn("migrate") for _ in range(3)]

    assert [process.wait(3 * PATIENCE) for process in processes] == [0, 0, 0], site.log()
    assert schemas_with(site, "django_session") == ["public", "reviewdash"]
    assert schemas_with(site, "checkpoints") == ["public"]
    assert site.sql("SELECT count(*) FROM public.django_migrations") == [(2,)]
    in_public = site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert {name for (name,) in in_public if "checkpoint" not in name} == {
        "django_migrations",
        "django_session",
    }


def test_checkpoints_go_on_the_search_path_that_the_url_gives(make_site, empty):
    site = make_site(database_url=f"{empty}?options=-csearch_path%3Dagents")
    site.sql("CREATE SCHEMA agents")
    site.run("migrate")
    assert schemas_with(site, "checkpoints") == ["agents"]
    assert schemas_with(site, "approvals_user") == ["reviewdash"]


def test_a_role_named_reviewdash_keeps_its_checkpoint_tables(make_site, cluster, empty):
    cluster.execute("CREATE ROLE reviewdash LOGIN")
    cluster.execute(f"ALTER DATABASE {empty.rpartition('/')[2]} OWNER TO reviewdash")
    url = empty.replace("//postgres@", "//reviewdash@")
    set_up_as_the_users_do(url)
    site = make_site(database_url=url)

    site.run("migrate")
    set_up_as_the_users_do(url)

    assert schemas_with(site, "checkpoints") == ["public"]


def test_a_role_that_may_not_create_the_schema_is_told_so(make_site, cluster, empty):
    cluster.execute("CREATE ROLE guest LOGIN")
    site = make_site(database_url=empty.replace("//postgres@", "//guest@"))
    assert "permission denied for database" in refusal(site, "migrate")


def test_only_migrate_upgrades_tables_that_exist(make_site):
    site = make_site()
    newest = "SELECT max(v) FROM checkpoint_migrations"
    [(latest,)] = site.sql(newest)
    site.sql("DELETE FROM checkpoint_migrations WHERE v = %s", [latest])

    site.run("prepare")
    assert site.sql(newest) == [(latest - 1,)]

    site.sql("DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
    assert "run `reviewdash migrate`" in refusal(site, "token", "someone")
    site.run("migrate")
    assert site.sql(newest) == [(latest,)]
