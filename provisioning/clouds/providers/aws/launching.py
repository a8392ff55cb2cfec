"""The request that launches one machine."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.conf import settings as server_settings

from gpuaas.protocol.clouds import AwsSettings
from provisioning.clouds.providers.aws.clients import Clients
from provisioning.clouds.providers.aws.errors import calling
from provisioning.clouds.providers.aws.network import Place
from provisioning.clouds.providers.aws.user_data import user_data
from provisioning.clouds.providers.base import CloudError, Fault, LaunchOrder

INSTALL_TAG = "gpuaas:install"
RENTAL_TAG = "gpuaas:rental"
DEEP_LEARNING_AMI = "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
_ROOM_FOR_IMAGES_GIB = 150  # and for containers' own files: several CUDA images, at a cent or two an hour
_FILE_SYSTEM_PERCENT = 5


@dataclass(frozen=True)
class Image:
    id: str
    root_device: str
    size_gib: int


def image_id(clients: Clients, settings: AwsSettings, region: str) -> str:
    name = settings.ami_parameter or DEEP_LEARNING_AMI
    with calling("ssm:GetParameter", harmless="ParameterNotFound"):
        return clients.ssm(region).get_parameter(Name=name)["Parameter"]["Value"]
    raise CloudError(Fault.SETUP, f"{region} has no SSM parameter {name}. Set the account's AMI parameter.")


def describe_image(clients: Clients, region: str, ami: str) -> Image:
    with calling("ec2:DescribeImages"):
        for image in clients.ec2(region).describe_images(ImageIds=[ami])["Images"]:
            for disk in image["BlockDeviceMappings"]:
                if disk["DeviceName"] == image["RootDeviceName"] and image["Architecture"] == "x86_64":
                    return Image(ami, disk["DeviceName"], disk["Ebs"]["VolumeSize"])
    raise CloudError(Fault.SETUP, f"{ami} is not an x86_64 image with an EBS root volume in {region}.")


def launch_parameters(
    order: LaunchOrder, *, install_id: str, image: Image, place: Place, disk_gib: int
) -> dict[str, Any]:
    """Of RunInstances. There is no instance profile, so the machine holds no AWS credentials."""
    tags = {"Name": f"gpuaas {order.rental_id}", INSTALL_TAG: install_id, RENTAL_TAG: order.rental_id}
    volume_gib = image.size_gib + _ROOM_FOR_IMAGES_GIB + disk_gib * (100 + _FILE_SYSTEM_PERCENT) // 100
    volume = {"VolumeType": "gp3", "VolumeSize": volume_gib, "Encrypted": True, "DeleteOnTermination": True}
    parameters: dict[str, Any] = {
        "ClientToken": order.rental_id,
        "ImageId": image.id,
        "InstanceType": order.machine_type,
        "MinCount": 1,
        "MaxCount": 1,
        "SubnetId": place.subnet,
        "BlockDeviceMappings": [{"DeviceName": image.root_device, "Ebs": volume}],
        # With one hop, the metadata service's token does not reach a container.
        "MetadataOptions": {"HttpEndpoint": "enabled", "HttpTokens": "required", "HttpPutResponseHopLimit": 1},
        "InstanceInitiatedShutdownBehavior": "terminate",
        "UserData": user_data(order, server=server_settings.PUBLIC_URL, disk_gib=disk_gib),
        "TagSpecifications": [
            {"ResourceType": kind, "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}
            for kind in ("instance", "volume")
        ],
    }
    if place.security_groups:
        parameters["SecurityGroupIds"] = place.security_groups
    if order.spot:
        spot = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        if order.most_micros_per_hour is not None:
            spot["MaxPrice"] = f"{Decimal(order.most_micros_per_hour).scaleb(-6):f}"
        parameters["InstanceMarketOptions"] = {"MarketType": "spot", "SpotOptions": spot}
    return parameters
