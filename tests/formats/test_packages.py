"""SSIS packages, read and converted."""

import warnings

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

import spark_profiler as sp
from spark_profiler.cli import app
from spark_profiler.formats.ssis.packages import read_package
from spark_profiler.formats.ssis.vocabulary import NAMESPACE
from spark_profiler.job.plan import JobPlan
from spark_profiler.model.sources import TableName
from spark_profiler.operations.table_mapping import map_tables

PACKAGES = {"adventureworks_customers": (1, 7, 1), "adventureworks_33_tasks": (33, 165, 33), "uk_accidents": (6, 46, 6)}


def task(name, table, more="", attributes=""):
    request = f'<ColumnNullRatioProfileRequest ID="N"><Table Schema="dbo" Table="{table}"/><Column IsWildCard="true"/>'
    return f"""<DTS:Executable DTS:refId="{name}" DTS:ObjectName="{name}" {attributes}><DTS:ObjectData>
      <DataProfilingTaskData Destination="out"><ProfileInput><![CDATA[<DataProfile xmlns="{NAMESPACE}">
      <DataProfileInput><Requests>{request}{more}</ColumnNullRatioProfileRequest></Requests></DataProfileInput>
      </DataProfile>]]></ProfileInput></DataProfilingTaskData></DTS:ObjectData></DTS:Executable>"""


def properties(**settings):
    return (
        "<properties>" + "".join(f'<property name="{n}">{v}</property>' for n, v in settings.items()) + "</properties>"
    )


MIXED = f"""<DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts" DTS:ObjectName="Load&#10;steps: ${{x}}">
  <DTS:ConnectionManagers>
    <DTS:ConnectionManager DTS:ObjectName="out" DTS:CreationName="FILE">
      <DTS:PropertyExpression DTS:Name="ConnectionString">@path</DTS:PropertyExpression>
      <DTS:ObjectData><DTS:ConnectionManager DTS:ConnectionString="C:\\Out\\p.xml"/></DTS:ObjectData>
    </DTS:ConnectionManager>
    <DTS:ConnectionManager DTS:ObjectName="db" DTS:CreationName="OLEDB">
      <DTS:ObjectData><DTS:ConnectionManager DTS:ConnectionString="Password=s3cret"/></DTS:ObjectData>
    </DTS:ConnectionManager>
  </DTS:ConnectionManagers>
  <DTS:Executables>
    {task("second", "Order ${x} Details", "<Novel/>")}{task("first", "A")}
    <DTS:Executable DTS:ObjectName="box" DTS:ExecutableType="STOCK:SEQUENCE" DTS:Disabled="True">
      <DTS:Executables>{task("inner", "B")}</DTS:Executables>
    </DTS:Executable>
    <DTS:Executable DTS:ObjectName="Mail" DTS:ExecutableType="Microsoft.SendMailTask"/>
    <DTS:Executable DTS:ObjectName="Flow"><DTS:ObjectData><pipeline><components>
      <component name="Match" componentClassID="Microsoft.BestMatch">{properties(MinSimilarity=0.6)}
        <inputs><input><inputColumns><inputColumn cachedName="City">{properties(JoinType=2)}</inputColumn>
        </inputColumns></input></inputs></component>
      <component name="Dups" componentClassID="{{1}}" contactInfo="Fuzzy Grouping;Microsoft">
        {properties(Exhaustive="true")}</component>
      <component name="Tenth" componentClassID="Microsoft.PctSampling">{properties(SamplingValue=10)}</component>
      <component name="Sorted" componentClassID="Microsoft.Sort"/>
    </components></pipeline></DTS:ObjectData></DTS:Executable>
  </DTS:Executables>
  <DTS:PrecedenceConstraints>
    <DTS:PrecedenceConstraint DTS:From="first" DTS:To="second" DTS:Value="1"/>
  </DTS:PrecedenceConstraints>
</DTS:Executable>"""


def migrated(package, folder):
    done = CliRunner().invoke(app, ["migrate", str(package), "--out", str(folder / "job.yaml")])
    assert done.exit_code == 0, done.output
    return done.stdout, JobPlan(folder / "job.yaml", {"lake": "s3://lake", "out": folder}, None, True)


@pytest.mark.filterwarnings("ignore:All the tasks")
@pytest.mark.parametrize("name", PACKAGES)
def test_real_packages_load_and_convert_without_loss(shared, tmp_path, name):
    file = shared / f"ssis/packages/{name}.dtsx"
    package, loaded = read_package(file.read_bytes(), name), sp.load(file)
    assert (len(package.tasks), len(loaded.requests), len(loaded.tables)) == PACKAGES[name]
    assert sum(len(table.requests) for table in loaded.tables) == len({request.id for request in loaded.requests})
    steps = [one.step for one in migrated(file, tmp_path)[1].steps if one.step.call() == "profile"]
    converted = sorted(repr(request) for step in steps for request in step.requests)
    assert converted == sorted(repr(replace(r, table=None)) for one in package.tasks for r in one.run.requests)
    assert {step.enabled for step in steps} == {name != "uk_accidents"}


def test_a_package_has_the_requests_of_its_output(shared):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        package = sp.load(shared / "ssis/packages/adventureworks_customers.dtsx")
        assert len(sp.load(shared / "ssis/packages/uk_accidents.dtsx", task="all data").tables) == 5
    assert package.requests == sp.load(shared / "ssis/adventureworks_customers/profile.xml").requests


def test_whatever_is_not_converted_is_named(tmp_path):
    (file := tmp_path / "p.dtsx").write_text(MIXED)
    said, plan = migrated(file, tmp_path)
    named = [
        "Flow\\Match: call fuzzy_lookup", "MinSimilarity='0.6'", "input City: JoinType='2'", "Dups: call fuzzy_group",
        "Exhaustive='true'", "SamplingValue='10'", "Sorted (Microsoft.Sort)", "Mail (Microsoft.SendMailTask)",
        "Connection db", "Expression for ConnectionString", "condition on which second runs", "Novel on line",
        "box\\inner is disabled",
    ]  # fmt: skip
    job = (tmp_path / "job.yaml").read_text()
    assert [text for text in named if text not in said or text not in job] == []
    assert "s3cret" not in said + job
    assert plan.sources == ["s3://lake/A", "s3://lake/Order ${x} Details"]
    assert len({one.step.to for one in plan.steps if one.step.call() == "write"}) == 3
    with pytest.warns(sp.ProfilerWarning) as warned:
        assert [str(request.table) for request in sp.load(file).requests] == ["dbo.A", "dbo.Order ${x} Details"]
    assert all(text in " ".join(str(one.message) for one in warned) for text in ("box\\inner", "Mail", "Match"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]>' + MIXED.replace("Mail", "x").replace("@path", "&e;"),
            "DOCTYPE",
        ),
        ('<EncryptedData xmlns="http://www.w3.org/2001/04/xmlenc#"/>', "is encrypted"),
        ('<DTS:Executable xmlns:DTS="www.microsoft.com/SqlServer/Dts"/>', "no Data Profiling task"),
        (MIXED[:-30], "not well-formed"),
    ],
)
def test_refusals(tmp_path, text, message):
    (tmp_path / "p.dtsx").write_text(text)
    with pytest.raises(sp.SourceError, match=message):
        sp.load(tmp_path / "p.dtsx")


def test_tables_are_found_in_a_lake_and_never_guessed(tmp_path):
    (tmp_path / "order_details.parquet").touch()
    (tmp_path / "person").mkdir()
    names = {str(name): name for name in (TableName("Order Details", "dbo"), TableName("Person", "hr"))}
    found = map_tables(names, tmp_path, {"person": "people"})
    assert [one.source for one in found.values()] == [f"{tmp_path}/order_details.parquet", "people"]
    names["sales.Person"] = TableName("Person", "sales")
    with pytest.raises(sp.RequestError, match=r"known for hr.Person, sales.Person"):
        map_tables(names, tmp_path, {})
    assert map_tables(names, "jdbc:x:y", {})["sales.Person"] == ("jdbc:x:y", "sales.Person")
    with pytest.raises(sp.RequestError, match="No request is for the table 'persons'"):
        map_tables(names, tmp_path, {"persons": "people"})
