from gpuaas.protocol.clouds import AwsKeys, AwsSettings
from provisioning.clouds.models import Account, Install
from provisioning.clouds.providers.base import Provider
from provisioning.clouds.providers.demo import Demo


def provider_of(account: Account) -> Provider:
    """An install with no account never loads a cloud's SDK."""
    if account.provider == "demo":
        return Demo()
    from provisioning.clouds.providers.aws.provider import Aws

    keys = AwsKeys(**account.keys) if account.keys else None
    return Aws(AwsSettings(**account.settings), keys, install_id=Install.objects.get().pk)
