from django.db import migrations

FORWARD = """
CREATE TRIGGER ledger_append_only BEFORE UPDATE OR DELETE ON billing_transfer
    FOR EACH ROW EXECUTE FUNCTION refuse_change();
CREATE TRIGGER ledger_never_emptied BEFORE TRUNCATE ON billing_transfer EXECUTE FUNCTION refuse_change();

CREATE TRIGGER documents_append_only BEFORE UPDATE OR DELETE ON billing_document
    FOR EACH ROW EXECUTE FUNCTION refuse_change();
CREATE TRIGGER documents_never_emptied BEFORE TRUNCATE ON billing_document EXECUTE FUNCTION refuse_change();

-- Once per statement, and in one order, so that bulk postings are quick and cannot deadlock with each other.
CREATE FUNCTION keep_balances() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO billing_account AS account (tenant_id, book, balance_micros)
    SELECT tenant_id, book, sum(change)
    FROM added, LATERAL (VALUES (debit, -amount_micros), (credit, amount_micros)) AS leg (book, change)
    GROUP BY tenant_id, book ORDER BY tenant_id, book
    ON CONFLICT (tenant_id, book) DO UPDATE SET balance_micros = account.balance_micros + excluded.balance_micros;
    RETURN NULL;
END $$;

CREATE TRIGGER ledger_keeps_balances AFTER INSERT ON billing_transfer REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION keep_balances();
"""

BACKWARD = """
DROP FUNCTION keep_balances CASCADE;
DROP TRIGGER ledger_append_only ON billing_transfer;
DROP TRIGGER ledger_never_emptied ON billing_transfer;
DROP TRIGGER documents_append_only ON billing_document;
DROP TRIGGER documents_never_emptied ON billing_document;
"""


class Migration(migrations.Migration):
    dependencies = [("billing", "0001_initial"), ("tenants", "0002_append_only")]
    operations = [migrations.RunSQL([FORWARD], [BACKWARD])]
